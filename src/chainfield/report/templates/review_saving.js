// Keeping corrections in the browser, and saving them as a table that `train --fields` reads.

const table = JSON.parse(document.getElementById("table").textContent);
// A spreadsheet would run such a cell as a formula. `as_text` in data/tables.py has the same rule.
const needsGuard = /^'*(?![-+]?[\d.,]*$|[-+=@]+$)\s*[-+=@]/;
const cards = all(".document").sort((one, other) => one.dataset.order - other.dataset.order);
const isChecked = card => card.querySelector(".checked").checked;
let hasUnkeptEdits = false;

function showProgress(card) {
  card?.classList.toggle("done", isChecked(card));
  const count = document.querySelectorAll(".done").length;
  document.getElementById("progress").textContent = `${count} of ${cards.length} checked`;
  document.getElementById("save-checked").disabled = count === 0;
}

// Only what was changed is stored, since a browser has little room.
function keep(card) {
  const edit = input => (input.value === input.defaultValue ? null : input.value);
  const rowState = row => ({ isAdded: row.matches(".added"), edits: all(".value", row).map(edit) });
  const state = { isChecked: isChecked(card), rows: all("tbody tr", card).map(rowState) };
  showProgress(card);
  try {
    localStorage.setItem(card.dataset.key, JSON.stringify(state));
  } catch {
    hasUnkeptEdits = true;
    document.getElementById("unkept").hidden = false;
  }
}

function restore(card) {
  const state = JSON.parse(localStorage.getItem(card.dataset.key));
  if (!state) return;
  const extracted = all("tbody tr", card);
  let row = null;
  for (const { isAdded, edits } of state.rows) {
    row = isAdded ? addRowAfter(row) : extracted.shift();
    all(".value", row).forEach((input, column) => setValue(input, edits[column] ?? input.defaultValue));
  }
  card.querySelector(".checked").checked = state.isChecked;
  card.classList.toggle("done", state.isChecked);
}

// A row for each line item, with the document's own values in each, as `extract` writes CSV.
function rowsOf(card) {
  const filledRows = table.fields.map((_, number) =>
    all(`[data-field="${number}"] tbody tr`, card)
      .map(row => all(".value", row).map(input => input.value.trim().replace(/\s*\n\s*/g, " ")))
      .filter(texts => texts.some(Boolean)));
  const cells = (field, rows, number) => {
    if (field.rowHeading) return rows[number] ? [String(number + 1), ...rows[number]] : ["", ...field.headings.map(() => "")];
    if (rows.length === 0) return [""];
    return [field.isList ? JSON.stringify(rows.flat()) : rows[0][0]];
  };
  const count = Math.max(1, ...filledRows.map((rows, field) => (table.fields[field].rowHeading ? rows.length : 0)));
  return Array.from({ length: count }, (_, number) => [
    JSON.parse(card.dataset.name),
    ...table.fields.flatMap((field, place) => cells(field, filledRows[place], number)),
  ]);
}

function save(chosen) {
  const headings = table.fields.flatMap(field => (field.rowHeading ? [field.rowHeading, ...field.headings] : field.headings));
  const quoted = text => `"${(needsGuard.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
  const lines = [[table.file, ...headings], ...chosen.flatMap(rowsOf)].map(row => `${row.map(quoted).join(",")}\r\n`);
  // Without the byte-order mark, Excel does not take the file for UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "corrections.csv" }).click();
  hasUnkeptEdits &&= chosen.length < cards.length;
}

document.getElementById("save").addEventListener("click", () => save(cards));
document.getElementById("save-checked").addEventListener("click", () => save(cards.filter(isChecked)));
document.addEventListener("keydown", event => {
  if ((event.ctrlKey || event.metaKey) && event.code === "KeyS") {
    event.preventDefault();
    save(cards);
  }
});
window.addEventListener("beforeunload", event => {
  if (hasUnkeptEdits) event.preventDefault();
});

try {
  cards.forEach(restore);
} catch {
  document.getElementById("unkept").hidden = false;
}
showProgress();
