// The explorer: panels that arrive one by one, and completion in forms.

const leaving = new AbortController();
const slots = [...document.querySelectorAll("[data-panel]")].sort((a, b) => a.dataset.turn - b.dataset.turn);

async function fragment(address) {
  const holder = element("template", {});
  try {
    holder.innerHTML = await (await fetch(address, { signal: leaving.signal })).text();
  } catch {
    return element("p", { className: "error" }, "The explorer does not answer. Is it still running?");
  }
  const fault = element("p", { className: "error" }, holder.content.textContent);
  return holder.content.firstElementChild ?? (fault.textContent.trim() ? fault : null);
}

// A chapter's card has its panels' main findings and their caveats, in the panels' order.
function summarise(chapter) {
  const card = chapter.querySelector(".card"), caveats = card.querySelector(".caveats");
  const lines = [...chapter.querySelectorAll(".panel li[data-main]")];
  const texts = new Set([...chapter.querySelectorAll(".panel .caveats span")].map((caveat) => caveat.textContent));
  card.querySelector("ul").replaceChildren(...lines.map((line) => line.cloneNode(true)));
  caveats.replaceChildren(caveats.firstElementChild, ...[...texts].map((text) => ` ${text}`));
  [card.hidden, caveats.hidden] = [!lines.length, !texts.size];
}

async function load(slot) {
  const waiting = slot.querySelector(".waiting"), start = Date.now();
  const tick = () => (waiting.lastElementChild.textContent = `Working: ${Math.round((Date.now() - start) / 1000)} s`);
  const clock = setInterval(tick, 500);
  const result = await fragment(slot.dataset.panel);
  clearInterval(clock);
  if (leaving.signal.aborted) return;
  if (result?.matches(".error") && !slot.matches(".panel")) {
    Object.assign(document.querySelector("form .error"), { hidden: false, textContent: result.textContent });
    return waiting.remove();
  }
  waiting.replaceWith(result ?? "");
  if (!slot.matches(".panel")) return fillTables();
  slot.hidden = document.querySelector(`nav [href="#${slot.id}"]`).hidden = !result;
  const badge = result?.querySelector(`.badge.${result.dataset.trust}`);
  if (badge) slot.querySelector("summary").append(" ", badge.cloneNode(true));
  summarise(slot.closest(".chapter"));
  fillTables();
}

async function loadAll() {
  const queue = [...slots], status = document.getElementById("progress"), methods = document.getElementById("methods");
  let done = 0;
  const next = async () => {
    await load(queue.shift());
    if (status) status.textContent = ++done < slots.length ? `${done} of ${slots.length} panels are ready.` : "";
  };
  const work = async () => {
    while (queue.length && !leaving.signal.aborted) await next();
  };
  // The first figure has the computer to itself.
  if (queue.length) await next();
  await Promise.all([work(), work()]);
  if (methods && !leaving.signal.aborted) {
    const said = new Set([...document.querySelectorAll("[data-said]")].flatMap((panel) => JSON.parse(panel.dataset.said)));
    const address = `${methods.dataset.methods}&${new URLSearchParams([...said].map((text) => ["said", text]))}`;
    methods.querySelector(".waiting").replaceWith(await fragment(address));
  }
  document.body.dataset.ready = !leaving.signal.aborted;
}

// The last item of a list is completed.
async function complete(input) {
  const typed = input.value, [, before, text] = typed.match(/^(.*,\s*|)(.*)$/s), form = new FormData(input.form);
  const cohorts = [...form.getAll("cohort"), ...form.getAll("cohort_name")].map((name) => ["cohort", name]);
  await new Promise((resolve) => setTimeout(resolve, 120));
  if (typed !== input.value || (!text && input.dataset.completes === "genes")) return;
  const address = `names?${new URLSearchParams([["of", input.dataset.completes], ["text", text], ...cohorts])}`;
  const offers = await fetch(address, { signal: leaving.signal }).then((answer) => answer.json()).catch(() => []);
  if (typed !== input.value) return;
  input.list.replaceChildren(...offers.map(([name, alias]) => element("option", { value: before + name }, alias ? `${name}, also ${alias}` : name)));
}

for (const kind of ["input", "focusin"]) {
  document.addEventListener(kind, ({ target }) => target.dataset?.completes && complete(target));
}
// An address has only the fields that were filled in.
document.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});
addEventListener("pagehide", () => leaving.abort());
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
loadAll();
