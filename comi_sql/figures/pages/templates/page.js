// Figures, the contents, and the report's search for a gene.

const search = document.getElementById("search");
let geneIndex;

// From any name, in lower case, to a gene's present symbol and the cohorts' names for it.
function genesByName() {
  return (geneIndex ??= (search ? dataOf(search) : Promise.resolve([])).then((rows) => {
    const index = new Map();
    for (const [symbol, genes] of rows) index.set(symbol.toLowerCase(), [symbol, ...genes]);
    for (const [symbol, genes, names] of rows) {
      for (const name of names) index.set(name.toLowerCase(), [symbol, ...genes]);
    }
    return index;
  }));
}

async function namesFor(words) {
  const index = await genesByName();
  return words.flatMap((word) => index.get(word) ?? []).map((name) => name.toLowerCase());
}

async function resultOf(chapter, role, names) {
  const box = chapter.querySelector(`[data-role^="${role}:"]`);
  if (!box) return "Not analysed";
  const data = await dataOf(box);
  const row = names.map((name) => data.gene.indexOf(name)).find((position) => position >= 0);
  if (row === undefined) return "Not tested: barely expressed, or not measured";
  const [p, q] = [data.p_value[row], data.q_value[row]];
  const about = box.dataset.role.slice(role.length + 1);
  const [words, column] = role === "survival" ? ["Hazard ratio", "hazard_ratio"] : ["Log₂ fold change", "log2_fc"];
  const trust = q < 0.05 ? "survives correction" : p < 0.05 ? "weak" : "not found";
  return `${words} ${shown(column, data[column][row])} (${about}); p ${probability(p)}, q ${probability(q)}: ${trust}`;
}

async function findGene() {
  const typed = search.querySelector("input").value.trim();
  const output = search.querySelector(".found");
  const names = (await genesByName()).get(typed.toLowerCase());
  if (!names) return output.replaceChildren(typed && `No cohort has a gene ${typed}.`);
  const chapters = [...document.querySelectorAll(".chapter")].filter((chapter) => chapter.querySelector("[data-role*=':']"));
  const rows = await Promise.all(chapters.map(async (chapter) => [
    chapter.dataset.cohort, await resultOf(chapter, "difference", names), await resultOf(chapter, "survival", names),
  ]));
  const line = (tag, texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, text)));
  const head = element("thead", {}, line("th", [names[0], "Difference", "Survival"]));
  output.replaceChildren(element("table", {}, head, element("tbody", {}, ...rows.map((row) => line("td", row)))));
}

async function suggest({ target }) {
  const index = await genesByName(), typed = target.value.trim().toLowerCase(), genes = new Set();
  for (const [name, [symbol]] of typed.length > 1 ? index : []) {
    if (name.startsWith(typed) && symbol.toLowerCase() === name && genes.add(symbol).size === 12) break;
  }
  target.list.replaceChildren(...[...genes].sort(collator.compare).map((value) => element("option", { value })));
}

function enlarge(figure) {
  const isLarge = figure.classList.toggle("large"), width = figure.querySelector("img").getAttribute("width");
  figure.style.setProperty("--large", `${width * (innerWidth > 600 ? 1.7 : 1.2)}px`);
  figure.querySelector(".frame").tabIndex = isLarge ? 0 : -1;
  figure.querySelector(".enlarge").ariaPressed = isLarge;
}

function unfold(fragment) {
  const target = document.getElementById(fragment.slice(1));
  for (let fold = target?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  return target;
}

document.addEventListener("click", (event) => {
  const { target } = event, figure = target.closest("figure");
  if (target.matches("figure img, .enlarge")) enlarge(figure);
  else if (target.matches(".svg")) save(figure.querySelector("img").src, `${figure.dataset.name}.svg`);
  else if (target.matches("a[href^='#']")) {
    target.closest("nav details")?.removeAttribute("open");
    const opened = unfold(target.hash);
    setTimeout(() => (opened.querySelector(":scope > summary") ?? opened).focus({ preventScroll: true }));
  }
});
search?.addEventListener("input", suggest);
search?.addEventListener("submit", (event) => (event.preventDefault(), findGene()));
unfold(location.hash)?.scrollIntoView();
fillTables();
