"use strict";

// A cell shows a rounded number, and has the whole one as its title.
const valueOf = (cell) => cell.title || cell.textContent;
const isNumeric = (cell) => cell.classList.contains("n");
const numberOf = (text) => Number(text.replace("inf", "Infinity"));
const collator = new Intl.Collator("en", { numeric: true });

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = isNumeric(header) ? (a, b) => numberOf(a) - numberOf(b) : collator.compare;
  const rows = [...body.rows].map((row) => [valueOf(row.cells[header.cellIndex]), row]);
  // Blanks go last in either direction.
  rows.sort(([a], [b]) => (a === "") - (b === "") || sign * compare(a, b));
  body.append(...rows.map(([, row]) => row));
}

function search(box, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const rows = [...box.querySelector("tbody").rows];
  for (const row of rows) {
    const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join("\t");
    row.hidden = !words.every((word) => text.includes(word));
  }
  const found = rows.filter((row) => !row.hidden).length;
  const count = box.querySelector(".count");
  count.dataset.all ??= count.textContent;
  count.textContent = words.length
    ? `${found} found in ${count.dataset.all.toLowerCase()}`
    : count.dataset.all;
  box.querySelector(".empty").hidden = found > 0;
}

function csvField(cell) {
  let text = valueOf(cell);
  // An apostrophe keeps a spreadsheet from running text as a formula.
  if (!isNumeric(cell) && /^(\s*[=@+-]|[\t\r])/.test(text)) text = `'${text}`;
  return /[",;\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function save(address, name) {
  Object.assign(document.createElement("a"), { href: address, download: name }).click();
}

function saveCsv(box) {
  const rows = [...box.querySelector("table").rows].filter((row) => !row.hidden);
  const lines = rows.map((row) => [...row.cells].map(csvField).join(",") + "\r\n");
  const file = new Blob(["\ufeff", ...lines], { type: "text/csv" });
  save(URL.createObjectURL(file), `${box.querySelector("h4").textContent}.csv`);
}

function unfold(fragment) {
  const chapter = document.getElementById(fragment.slice(1))?.closest("details");
  if (chapter) chapter.open = true;
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("th")) sortBy(target.closest("th"));
  else if (target.matches(".csv")) saveCsv(target.closest(".table"));
  else if (target.matches(".svg")) save(target.closest("figure").querySelector("img").src, "figure.svg");
  else if (target.matches("a[href^='#']")) unfold(target.hash);
});
document.addEventListener("input", ({ target }) => search(target.closest(".table"), target.value));
unfold(location.hash);
