# Stands in for a version manager's shim, and runs the program that the shim would pick in the home directory.
# errand sets these above:
#   shim_folder          the folder that this one stands in for
#   manager, subcommand  how to ask for a shim's program; empty if no manager was found
#   user_path            PATH with its shims
#   stand_ins            the folder of all stand-ins, in each of which `.original` leads to the shims
#   empty_directory      where no repository can choose a program

name=${0##*/}

# A wrapper that searches PATH for its own name would come back here for ever.
export ERRAND_SHIM_DEPTH=$((${ERRAND_SHIM_DEPTH:-0} + 1))
if [ "$ERRAND_SHIM_DEPTH" -gt 20 ]; then
  echo "errand: the shim $shim_folder/$name keeps starting itself" >&2
  exit 126
fi

is_real_program() {
  case $1 in /*) ;; *) return 1 ;; esac
  [ -f "$1" ] && [ -x "$1" ] || return 1
  for stand_in in "$stand_ins"/*; do
    if [ -e "$stand_in/$name" ] && [ "$1" -ef "$stand_in/.original/$name" ]; then return 1; fi
  done
}

if [ -n "$manager" ]; then
  answer=$(cd "${HOME:-/}" && PATH=$user_path "$manager" "$subcommand" "$name" </dev/null 2>/dev/null)
  if is_real_program "$answer"; then exec "$answer" "$@"; fi
elif [ . -ef "$empty_directory" ]; then
  exec "$shim_folder/$name" "$@"
fi

rest=$user_path:
while [ -n "$rest" ]; do
  candidate=${rest%%:*}/$name
  if is_real_program "$candidate"; then exec "$candidate" "$@"; fi
  rest=${rest#*:}
done

echo "errand: $shim_folder/$name is a version manager's shim, and errand found no program behind it." \
  "Set a global version of $name, or put the real program on PATH or in the provider's \`command\`." >&2
exit 127
