"use strict";
// Tables. Each holds all its rows, packed, and sorts, filters and saves them all.

const FIRST_ROWS = 15, MORE_ROWS = 100;
const collator = new Intl.Collator("en", { numeric: true });
const unpacked = new WeakMap(), views = new WeakMap();
const element = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

function dataOf(owner) {
  if (!unpacked.has(owner)) {
    const bytes = Uint8Array.from(atob(owner.dataset.rows), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    unpacked.set(owner, new Response(stream).json());
  }
  return unpacked.get(owner);
}

function shown(column, value) {
  if (value === null) return "";
  if (Array.isArray(value)) return value.map((item) => shown(column, item) || "n/a").join(", ");
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return typeof value === "object" ? JSON.stringify(value) : value;
  if (/^[pq]_|[pq]_value$/.test(column)) return probability(value);
  if (Number.isInteger(value)) return value.toLocaleString("en");
  const isTiny = Math.abs(value) < 0.01 || Math.abs(value) >= 1e6;
  return isTiny ? value.toPrecision(2) : value.toFixed(2);
}

// With as many digits as keep it on its own side of 0.05.
function probability(p) {
  if (p < 1e-300) return "< 1e-300";
  if (p < 0.001) return p.toExponential(1);
  const texts = [2, 3, 4, 5, 6].map((digits) => p.toPrecision(digits));
  return texts.find((text) => Number(text) < 0.05 === p < 0.05) ?? String(p);
}

// Several words are a list of genes, or must all be in a row. One word is any part of a row.
async function matching(data, text) {
  const words = text.toLowerCase().split(/[\s,;]+/).filter(Boolean), columns = Object.values(data);
  if (!words.length) return () => true;
  const wanted = new Set([...words, ...(data.gene ? await namesFor(words) : [])]);
  const isListed = (row) => wanted.has(data.gene?.[row]?.toLowerCase());
  if (data.gene && words.length > 1) return isListed;
  const has = (row, word) => columns.some((column) => typeof column[row] === "string" && column[row].toLowerCase().includes(word));
  return (row) => isListed(row) || words.every((word) => has(row, word));
}

async function arrange(box) {
  const data = await dataOf(box), text = box.querySelector("[type=search]")?.value ?? "";
  const matches = await matching(data, text), isSignificant = box.querySelector("[type=checkbox]")?.checked;
  if (text !== (box.querySelector("[type=search]")?.value ?? "")) return;
  const total = Object.values(data)[0].length, header = box.querySelector("[aria-sort]");
  const passes = (row) => !isSignificant || (data.q_value[row] ?? 1) < 0.05;
  const rows = Array.from({ length: total }, (_, row) => row).filter((row) => passes(row) && matches(row));
  if (header) {
    const values = data[header.dataset.column], sign = header.ariaSort === "ascending" ? 1 : -1;
    const compare = header.matches(".n") ? (a, b) => a - b || 0 : collator.compare;
    // Blanks go last in either direction.
    rows.sort((a, b) => (values[a] === null) - (values[b] === null) || sign * compare(values[a], values[b]));
  }
  views.set(box, { data, rows, total });
  box.querySelector("tbody").replaceChildren();
  showRows(box, FIRST_ROWS);
}

function showRows(box, count) {
  const { data, rows, total } = views.get(box), body = box.querySelector("tbody");
  const headers = [...box.querySelectorAll("th")], address = box.closest("[data-genes]")?.dataset.genes;
  for (const row of rows.slice(body.rows.length, body.rows.length + count)) {
    const cells = headers.map(({ className, dataset: { column } }) => {
      const text = shown(column, data[column][row]);
      const isLink = address && column === "gene" && text;
      return element("td", { className }, isLink ? element("a", { href: address + encodeURIComponent(text) }, text) : text);
    });
    body.append(element("tr", {}, ...cells));
  }
  const [seen, kept, all] = [body.rows.length, rows.length, total].map((n) => n.toLocaleString("en"));
  box.querySelector(".count").textContent = (body.rows.length < rows.length ? `${seen} shown of ` : "")
    + (rows.length < total ? `${kept} that match, of ${all} rows` : `${all} row${total === 1 ? "" : "s"}`);
  box.querySelector(".more").hidden = body.rows.length === rows.length;
}

function sortBy(header) {
  const order = header.ariaSort === "ascending" ? "descending" : "ascending";
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", order);
  arrange(header.closest(".table"));
}

function csvField(value, isNumber) {
  let text = Array.isArray(value) ? value.join("; ") : String(value ?? "");
  // An apostrophe keeps a spreadsheet from running text as a formula.
  if (!isNumber && /^(\s*[=@+-]|[\t\r])/.test(text)) text = `'${text}`;
  return /[",;\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function save(address, name) {
  element("a", { href: address, download: name }).click();
}

async function saveCsv(box) {
  await arrange(box);
  const { data, rows, total } = views.get(box), headers = [...box.querySelectorAll("th")];
  const line = (cell) => headers.map(cell).join(",") + "\r\n";
  const lines = rows.map((row) => line((header) => csvField(data[header.dataset.column][row], header.matches(".n"))));
  const file = new Blob(["\ufeff", line((header) => csvField(header.dataset.column)), ...lines], { type: "text/csv" });
  save(URL.createObjectURL(file), `${box.dataset.name}${rows.length < total ? "-filtered" : ""}.csv`);
}

function fillTables() {
  for (const box of document.querySelectorAll(".table")) {
    if (!views.has(box) && !box.closest("details:not([open])")) arrange(box);
  }
}

document.addEventListener("click", ({ target }) => {
  const box = target.closest(".table");
  if (!box) return;
  if (target.closest("th")) sortBy(target.closest("th"));
  else if (target.matches(".csv")) saveCsv(box);
  else if (target.matches(".more")) showRows(box, MORE_ROWS);
});
document.addEventListener("input", ({ target }) => target.closest(".table") && arrange(target.closest(".table")));
document.addEventListener("toggle", fillTables, true);
