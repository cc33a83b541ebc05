/** The tab's title. What needs the person comes first, since a tab shows only its start. */

let alert = '';
let page = '';

/** @param {string} text */
export function setPageTitle(text) {
  page = text;
  show();
}

/** @param {string} text Empty once nothing needs the person. */
export function setTitleAlert(text) {
  alert = text;
  show();
}

function show() {
  const title = [alert, page, 'errand'].filter(Boolean).join(' · ');
  if (document.title !== title) document.title = title;
}
