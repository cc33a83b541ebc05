//! What `install` allows a parent to do unasked, it allows once. The user may narrow that or take it back.

use serde_json::Value;

use super::disk;
use super::plan::{Content, SetupPart};
use crate::task::Result;

/// The part, without undoing the user's choice at the JSON pointer `grant`. `None` leaves the file alone.
/// Where errand `was_set_up` before, a grant that is missing has been taken back.
pub fn respect(mut part: SetupPart, grant: &str, is_in_own_entry: bool, was_set_up: bool) -> Result<Option<SetupPart>> {
    let saved = disk::read(&part.path)?.unwrap_or_default();
    let fragment = match &mut part.content {
        Content::Shared(fragment) => fragment,
        Content::Whole(text) if was_set_up && *text != saved => return Ok(None),
        _ => return Ok(Some(part)),
    };
    let document = fragment.read(&saved).map_err(|cause| disk::unusable(&part.path, cause))?;
    let (table, key) = grant.rsplit_once('/').expect("a grant in a shared file is a pointer");
    let table = fragment.value_mut().pointer_mut(table).and_then(Value::as_object_mut).expect("the grant is there");
    match document.pointer(grant) {
        Some(chosen) if is_in_own_entry => table[key] = chosen.clone(),
        Some(Value::Array(rules)) if rules.contains(&table[key][0]) => {}
        _ if was_set_up => table.retain(|name, _| name != key),
        _ => {}
    }
    Ok(Some(part))
}
