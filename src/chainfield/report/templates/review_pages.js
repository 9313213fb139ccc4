// The pages: their words are drawn only while they are in view, so that a long batch stays light.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const wordsOf = page => JSON.parse(page.nextElementSibling.textContent);

function svgElement(name, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [attribute, value] of Object.entries(attributes)) element.setAttribute(attribute, value);
  return element;
}

function drawWords(page) {
  const { step, texts, boxes } = wordsOf(page);
  const hasPicture = page.querySelector("image") !== null;
  const layer = svgElement("g", { class: "words", transform: `scale(${step})` });
  texts.forEach((text, word) => {
    const [x, y, width, height] = boxes.slice(4 * word, 4 * word + 4);
    if (!hasPicture) {
      const fitted = { textLength: width, lengthAdjust: "spacingAndGlyphs", "font-size": 0.85 * height };
      layer.appendChild(svgElement("text", { x, y: y + 0.8 * height, ...fitted })).textContent = text.trim();
    }
    const box = layer.appendChild(svgElement("rect", { class: "word", "data-word": word, x, y, width, height }));
    box.appendChild(svgElement("title", {})).textContent = text.trim();
  });
  page.querySelector(".words").replaceWith(layer);
  showPicked();
}

const pagesInView = new IntersectionObserver(changes => {
  for (const { target, isIntersecting } of changes) {
    if (isIntersecting) drawWords(target);
    else target.querySelector(".words").replaceChildren();
  }
}, { rootMargin: "400px" });
for (const page of all(".page")) pagesInView.observe(page);

const markOf = cell => cell.closest("section").querySelector(`.mark[data-value="${cell.dataset.value}"]`);

// Scrolls only the column of pages, so that the value stays where it is.
function bringIntoView(mark) {
  const column = mark.closest(".pages");
  const [box, frame] = [mark.getBoundingClientRect(), column.getBoundingClientRect()];
  if (box.top < frame.top || box.bottom > frame.bottom) column.scrollTop += box.top - frame.top - frame.height / 3;
}

// Pointing at a value lights its box.
for (const [type, isLit] of [["pointerover", true], ["pointerout", false]]) {
  document.addEventListener(type, event => {
    const cell = event.target.closest(".cell");
    if (cell) markOf(cell)?.classList.toggle("lit", isLit);
  });
}
