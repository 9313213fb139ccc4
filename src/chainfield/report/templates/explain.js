// The page holds every decision and lattice. This shows only those of one token.
const decisions = [...document.querySelectorAll("#decisions article")];
const text = document.querySelector("#text .scrolls");
let current;

function select(token) {
  if (!decisions[token]) return;
  current = token;
  const marks = [...document.querySelectorAll(`[data-token="${token}"]`)];
  document.querySelectorAll(".selected").forEach((part) => part.classList.remove("selected"));
  [...marks, decisions[token], marks.at(-1).closest(".sentence")].forEach((part) => part.classList.add("selected"));
  // Only the text's own box scrolls, so that the page does not jump.
  const box = text.getBoundingClientRect(), word = marks[0].getBoundingClientRect();
  if (word.top < box.top || word.bottom > box.bottom) text.scrollTop += word.top - box.top - box.height / 2;
}

addEventListener("click", (event) => {
  const { token, step } = event.target.closest("[data-token], [data-step]")?.dataset ?? {};
  if (token || step) select(token ? Number(token) : current + Number(step));
});
addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  select(current + (text.querySelector(".selected").closest("div").dir === "rtl" ? -step : step));
});
select(Number(document.querySelector("main").dataset.first));
