// Correcting values, by typing and by clicking words, and moving between them.

let current = null; // the value that clicked words go to
let picked = []; // the words clicked since it got the focus, in reading order: { page, word, text }

const cardOf = element => element.closest(".document");
const pageNumber = page => Number(page.dataset.page);

function setValue(input, text) {
  input.value = text;
  noteEdit(input);
}

function noteEdit(input) {
  const cell = input.closest(".cell");
  const isEdited = input.value !== input.defaultValue;
  cell.classList.toggle("edited", isEdited);
  markOf(cell)?.classList.toggle("edited", isEdited);
}

function showPicked() {
  for (const box of all(".word.picked")) box.classList.remove("picked");
  for (const { page, word } of picked) page.querySelector(`[data-word="${word}"]`)?.classList.add("picked");
}

function forgetPicked() {
  picked = [];
  showPicked();
}

// The first click replaces the value. Later ones add a word or take it back, and with Shift add all up to it.
function pick(page, word, isRange) {
  const { texts } = wordsOf(page);
  const anchor = picked.find(other => other.page === page)?.word ?? word;
  const [first, last] = isRange ? [Math.min(anchor, word), Math.max(anchor, word)] : [word, word];
  const others = picked.filter(other => other.page !== page || other.word < first || other.word > last);
  const isTakenBack = !isRange && others.length < picked.length;
  const added = texts.slice(first, last + 1).map((text, offset) => ({ page, word: first + offset, text }));
  picked = isTakenBack ? others : [...others, ...added];
  picked.sort((one, other) => pageNumber(one.page) - pageNumber(other.page) || one.word - other.word);
  // Neighbours keep the page's own spacing, which is none in Chinese or Thai.
  const spaced = picked.map(({ page, word, text }, place) => {
    const next = picked[place + 1];
    return next?.page === page && next.word === word + 1 ? text : `${text.trim()} `;
  });
  setValue(current, spaced.join("").trim());
  showPicked();
}

function addRowAfter(row) {
  const blank = document.getElementById(`blank${row.closest(".field").dataset.field}`).content.querySelector("tr");
  const added = row.insertAdjacentElement("afterend", blank.cloneNode(true));
  added.classList.add("added");
  return added;
}

function moveTo(input) {
  if (!input) return;
  if (!current || cardOf(input) !== cardOf(current)) cardOf(input).scrollIntoView();
  input.focus();
  input.select();
}

function markChecked(card) {
  card.querySelector(".checked").checked = true;
  keep(card);
}

function moveOn(input, { shiftKey, ctrlKey, metaKey }) {
  const [inputs, card] = [all(".value"), cardOf(input)];
  if (shiftKey) return moveTo(inputs[inputs.indexOf(input) - 1]);
  const next = inputs[inputs.indexOf(ctrlKey || metaKey ? all(".value", card).at(-1) : input) + 1];
  if (!next || cardOf(next) !== card) markChecked(card);
  if (next) moveTo(next);
  else document.getElementById("save").focus();
}

document.addEventListener("focusin", ({ target }) => {
  if (!target.matches(".value") || target === current) return;
  for (const element of all(".current")) element.classList.remove("current");
  current = target;
  forgetPicked();
  const cell = target.closest(".cell");
  const mark = markOf(cell);
  cell.classList.add("current");
  mark?.classList.add("current");
  if (mark) bringIntoView(mark);
});

document.addEventListener("input", ({ target }) => {
  if (target.matches(".value")) {
    forgetPicked();
    noteEdit(target);
  }
  keep(cardOf(target));
});

// A click on the page must not take the focus from the value.
document.addEventListener("mousedown", event => {
  if (event.target.closest(".page")) event.preventDefault();
});

document.addEventListener("click", ({ target, shiftKey }) => {
  const card = cardOf(target);
  if (target.matches(".word") && current && cardOf(current) === card) {
    current.focus({ preventScroll: true });
    pick(target.closest(".page"), Number(target.dataset.word), shiftKey);
  } else if (target.matches(".word")) {
    card.querySelector(".value")?.focus({ preventScroll: true }); // shows where the next click will go
  } else if (target.matches(".near")) {
    setValue(target.closest(".cell").querySelector(".value"), target.textContent);
  } else if (target.matches(".add")) {
    moveTo(addRowAfter(target.closest("tr")).querySelector(".value"));
  } else if (target.matches(".clear")) {
    for (const input of all(".value", target.closest("tr"))) setValue(input, "");
  } else {
    return target.closest(".cell")?.querySelector(".value").focus();
  }
  keep(card);
});

document.addEventListener("keydown", event => {
  const input = event.target;
  if (event.isComposing) return; // Enter also ends a word in Chinese, Japanese and Korean typing
  if (event.key === "Enter" && input === document.body) {
    moveTo(document.querySelector(".document:not(.done) .value"));
  } else if (event.key === "Enter" && input.matches(".value")) {
    if (event.altKey) input.closest("tr").querySelector(".add")?.click();
    else moveOn(input, event);
  } else if (event.key === "Escape" && input.matches(".value")) {
    forgetPicked();
    setValue(input, input.defaultValue);
    keep(cardOf(input));
  } else {
    return;
  }
  event.preventDefault();
});
