// Everything on the page but the paper, drawn from the server's state.
let state;

const classNames = () => state.classes.map((own) => own.name);
const colourOf = (name) => state.classes.find((own) => own.name === name)?.colour ?? "#8b949e";

function dot(name) {
  const element = make("span", "dot");
  element.style.setProperty("--c", colourOf(name));
  return element;
}

const named = (name, ...rest) => make("span", "", dot(name), name, ...rest);
const thousands = (count) => count?.toLocaleString("en") ?? "–";
const metricRow = ({ name, value, range }) => make("p", "metric", name, make("b", "", value), make("span", "soft", range));

const panel = (title, ...rest) => make("div", "estimate", make("h3", "", title), ...rest);
const note = (text) => make("p", "soft", text);
const span = ([low, high]) => (low === high ? thousands(low) : `${thousands(low)} to ${thousands(high)}`);

function drawCounts() {
  const row = (name, ...cells) => make("tr", "", make("th", "", named(name)), ...cells.map((cell) => make("td", "n", cell)));
  const rows = state.classes.map((own) => row(own.name, thousands(own.labelled), thousands(own.found), own.ranges.length ? span(own.ranges.at(-1)) : "–"));
  $("counts").replaceChildren(...rows, ...(state.closed ? [] : [row("none", thousands(state.none), "–", "–")]));
  const answers = `${thousands(state.answers)} answer${state.answers === 1 ? "" : "s"}`;
  $("fit").textContent = `${answers} · ${state.problem ? "ranking is behind" : state.fitting ? "re-ranking…" : "ranking is up to date"}`;
}

// The range of a class's count after each fit, as a band that narrows from left to right.
function drawBand({ name, ranges }) {
  const steps = ranges.length > 1 ? ranges : [...ranges, ...ranges];
  const edge = (side) => steps.map((range, index) => `${index},${-range[side]}`);
  const most = Math.max(1, ...steps.map((range) => range[1]));
  const band = shape("svg", { class: "band", viewBox: `0 ${-most} ${steps.length - 1} ${most}`, preserveAspectRatio: "none" });
  band.append(shape("polygon", { points: [...edge(1), ...edge(0).reverse()].join(" "), fill: colourOf(name) }));
  return make("p", "metric", name, band, make("span", "soft", span(ranges.at(-1))));
}

function edgePanel() {
  const ranged = state.classes.filter((own) => own.ranges.length);
  if (!ranged.length) return panel("The closest calls", note("There is no range of the count for a closed run, for beats, for a small folder, or before an older run has had an answer."));
  const open = ranged.filter((own) => !own.settled).map((own) => own.name);
  const advice = open.length ? `More answers would help with ${open.join(", ")}.` : "More answers would hardly help. An audit (T) measures the result.";
  return panel("Range of the count", ...ranged.map(drawBand), make("p", open.length ? "soft" : "settled", advice));
}

function auditPanel(audit) {
  return panel(
    `Audit of ${audit.label}: ${audit.planned - audit.left} of ${audit.planned}`,
    audit.left && Object.assign(make("progress", ""), { max: audit.planned, value: audit.planned - audit.left }),
    ...audit.metrics.map(metricRow),
    !audit.is_current && !state.fitting && note("It measures an earlier model: the labels have changed since."),
  );
}

function drawEstimates() {
  const problems = [state.problem, state.unusable].filter(Boolean).map((text) => make("p", "flag", text));
  $("estimates").replaceChildren(...problems, ...(queue.name === "edge" ? [edgePanel()] : []), ...state.audits.map(auditPanel));
}

// What takes longer than a ranking comes after it.
const analyse = latest("analysis");
let analysisTimer;
function analyseSoon() {
  drawEstimates();
  clearTimeout(analysisTimer);
  analysisTimer = setTimeout(drawAnalysis, 600); // not between the answers of a fast reader
}

async function drawAnalysis() {
  if (sheet.isOpen) await askQueue("prepare").catch(complain);
  const reply = state.classes.length ? await analyse({ label: queue.label }) : {};
  if (!reply) return;
  const { estimate, why } = reply;
  const bias = "Labels picked by the model bias this. For a figure to publish, do an audit (T).";
  const beats = Object.assign(make("div", ""), { innerHTML: why?.svg ?? "" });
  $("analysis").replaceChildren(...[
    why && queue.name !== "audit" && panel(`What sets ${why.label} apart`, ...why.lines.map((line) => make("p", "", line)), beats, note(why.advice)),
    estimate && panel("Cross-validated on your labels", metricRow(estimate), note(`Guessing gives ${estimate.baseline}. ${bias}`)),
  ].filter(Boolean));
}

function drawCaption(item, says) {
  const flag = (text) => make("span", "flag", text);
  $("record").textContent = item?.target.record ?? "";
  const facts = item && [
    make("span", "soft", `${length(item.duration_s)} at ${Math.round(item.fs)} Hz`),
    item.detail && make("b", "", item.detail),
    says ? flag(`labelled ${says}`) : item.example_patient && flag("an example’s patient"),
    item.quality !== "ok" && flag(item.quality),
  ];
  $("facts").replaceChildren(...(facts ?? []).filter(Boolean));
  const opinions = viewer.opinion.map(([name, probability]) => named(name, " ", make("b", "", probability)));
  $("opinion").replaceChildren(...(opinions.length ? [make("span", "soft", "Model"), ...opinions] : []));
  const nearest = item?.nearest;
  $("nearest-label").replaceChildren(...(nearest?.labels ?? []).map((name) => make("b", "", named(name))));
  $("nearest-record").textContent = nearest ? where(nearest.target) : "";
  const { start_s = null, end_s } = item ? viewer.target : {};
  $("scope").textContent = start_s === null ? "" : `Your answer is for ${clock(start_s)} to ${clock(end_s)} (${length(end_s - start_s)})`;
}

// With nothing to show: the end of a queue, or an audit that waits to be started.
function drawEmpty(queue) {
  const audit = state.audits.find((own) => own.label === queue.label);
  const about = `An audit estimates the precision, sensitivity and prevalence of ${queue.label} from 100 random ECGs, stratified by score. You answer without seeing the scores. These answers do not teach the model, so audit when you have finished labelling.`;
  const done =
    !audit?.metrics.length ? "The audit gives no estimate, because a whole stratum was skipped. Answer the skipped ECGs from the history (H)."
    : audit.is_reported ? "The audit is done: its estimates are on the right and in the report."
    : "The audit is done: its estimates are on the right, and go into the report of an export (E).";
  const [text, action] =
    queue.name !== "audit" ? ["Nothing is left in this queue."]
    : !audit ? [about, "Start the audit"]
    : !audit.is_current ? ["The model has changed since its audit was drawn. A finished audit stays in the report.", "Audit it again"]
    : audit.has_more ? [`${done} More answers narrow the intervals.`, "Audit 100 more"]
    : [done];
  $("empty-text").replaceChildren(text, " ", queue.name === "audit" && audit?.is_reported ? reportLink("Show the audit", "/run-report") : "");
  $("start-audit").hidden = !action;
  setText("start-audit", action);
}
