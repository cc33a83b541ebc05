#!/bin/sh
# Runs git. Where the repository's config is closed for its credentials, git gets a mirror without them.

# Prints the folder that holds the config of the repository that git will use with these arguments.
repository() {
  while [ $# -gt 0 ]; do
    case $1 in
      -C) cd "$2" && shift || return ;;
      -c) shift ;;
      --git-dir* | init | clone) return 1 ;;
      -*) ;;
      *) break ;;
    esac
    shift
  done
  cd -P . || return
  until [ -e .git ]; do
    [ "$PWD" != / ] && cd .. || return
  done
  folder=.git
  if [ -f .git ]; then read -r _ folder <.git; fi
  cd -P "$folder" || return
  if [ -f commondir ]; then read -r folder <commondir && cd -P "$folder"; fi
  pwd
}

if [ -z "${GIT_DIR-}" ] && found=$(CDPATH='' repository "$@" 2>/dev/null) && [ -f {mirrors}"$found/config" ]; then
  export GIT_COMMON_DIR={mirrors}"$found"
fi
exec {git} "$@"
