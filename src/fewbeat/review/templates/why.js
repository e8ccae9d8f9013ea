// The measurements of the ECG on the page, beside those of the class that it is asked about and of the folder.
const EXPLAIN_AFTER_MS = 200; // not between the answers of a fast reader
const askWhy = latestCall("why");
let explainTimer;
let explanation = null;

// An audit is answered blind.
const canExplain = () => view === "single" && !viewer.item.audit && classNamed(suggested())?.kind === "window";

function explainSoon() {
  clearTimeout(explainTimer);
  askWhy.cancel();
  $("why").classList.add("stale");
  if (canExplain()) explainTimer = setTimeout(explain, EXPLAIN_AFTER_MS);
  else $("why").hidden = true;
}

async function explain() {
  if (!canExplain()) return;
  const reply = await askWhy({ ...stretch.target, label: suggested() });
  if (!reply) return;
  explanation = reply;
  $("why").hidden = !reply.rows;
  if (!reply.rows) return;
  $("why").classList.remove("stale");
  $("why-class").textContent = reply.label;
  fill("why-rows", reply.rows.map(whyRow));
  $("why-note").textContent = reply.note;
  const { focus_text } = classNamed(reply.label);
  $("focus-words").textContent = focus_text && `Looks at ${focus_text}.`;
  $("set-focus").textContent = focus_text ? "Change…" : "Say where to look…";
}

function whyRow({ name, here, examples, folder, differs }) {
  const cells = [make("td", "n here", here), make("td", "n", examples), make("td", "n", folder)];
  return make("tr", differs ? "differs" : "", make("th", "", name), ...cells);
}
