//! What the environment tells git. Dev containers and CI use it to say that a project of another owner is safe.

use crate::host::Environment;

/// What `git -c` sets. Every version of git reads it, and it wins over all other settings.
pub const PARAMETERS: &str = "GIT_CONFIG_PARAMETERS";
pub const GLOBAL_FILE: &str = "GIT_CONFIG_GLOBAL";
pub const SYSTEM_FILE: &str = "GIT_CONFIG_SYSTEM";
const COUNT: &str = "GIT_CONFIG_COUNT";
const SAFE_DIRECTORY: &str = "safe.directory";
/// A parent forwards only the variables that its config names.
const MOST_FORWARDED_PAIRS: usize = 8;

/// The variable that gives git the environment's `safe.directory`, if it has any. Its other settings are left
/// behind, since they may hold a token or name a program.
pub fn safe_directories(ambient: &Environment) -> Option<(String, String)> {
    let settings = numbered_settings(ambient).chain(listed_settings(ambient));
    let safe = settings.filter(|(key, _)| key.eq_ignore_ascii_case(SAFE_DIRECTORY));
    let quoted: Vec<String> =
        safe.map(|(_, directory)| format!("'{SAFE_DIRECTORY}={}'", directory.replace('\'', r"'\''"))).collect();
    (!quoted.is_empty()).then(|| (PARAMETERS.into(), quoted.join(" ")))
}

/// The variables that a parent must not keep from errand.
pub fn variable_names() -> Vec<String> {
    let pairs = (0..MOST_FORWARDED_PAIRS).flat_map(pair_names);
    [PARAMETERS, GLOBAL_FILE, SYSTEM_FILE, COUNT].map(String::from).into_iter().chain(pairs).collect()
}

fn pair_names(index: usize) -> [String; 2] {
    [format!("GIT_CONFIG_KEY_{index}"), format!("GIT_CONFIG_VALUE_{index}")]
}

fn numbered_settings(ambient: &Environment) -> impl Iterator<Item = (String, String)> {
    let count = ambient.get(COUNT).and_then(|count| count.parse().ok()).unwrap_or(0);
    // An empty value, which clears the list, is not in `ambient`.
    (0..count)
        .map(pair_names)
        .map_while(|[key, value]| Some((ambient.get(&key)?.clone(), ambient.get(&value).cloned().unwrap_or_default())))
}

/// git writes each as `'key'='value'`, or before 2.31 as `'key=value'`.
fn listed_settings(ambient: &Environment) -> impl Iterator<Item = (String, String)> {
    let words = ambient.get(PARAMETERS).and_then(|list| shlex::split(list)).unwrap_or_default();
    words.into_iter().filter_map(|word| word.split_once('=').map(|(key, value)| (key.into(), value.into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_safe_directories_are_kept_in_the_order_in_which_git_reads_them() {
        let ambient = [
            (PARAMETERS, r"'a.b'= 'Safe.Directory'='/it'\''s a=b'\!'' 'safe.directory=/old' 'http.extraheader'='x'"),
            (COUNT, "18446744073709551615"),
            ("GIT_CONFIG_KEY_0", "safe.directory"),
            ("GIT_CONFIG_KEY_1", "core.pager"),
            ("GIT_CONFIG_VALUE_1", "trap"),
            ("GIT_CONFIG_KEY_2", "safe.directory"),
            ("GIT_CONFIG_VALUE_2", "*"),
        ];
        let ambient = ambient.map(|(name, value)| (name.to_owned(), value.to_owned())).into();

        let kept = r"'safe.directory=' 'safe.directory=*' 'safe.directory=/it'\''s a=b!' 'safe.directory=/old'";
        assert_eq!(safe_directories(&ambient), Some((PARAMETERS.into(), kept.into())));
        assert_eq!(safe_directories(&Environment::new()), None);
    }
}
