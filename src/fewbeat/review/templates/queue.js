// Which ECGs are offered, and what fills the page.
const queue = {
  name: "guided",
  step: null, // of the guided queue, if the person chose another than the one advised
  label: null,
  anchor: null, // of "like"
  search: null, // of "search"
  isSheet: false,
  ...tabMemory.read("queue"),
};
let view = null; // "single", "sheet", "pause" or "cohort"

const queueHasClass = () => queue.name === "likeliest" || (queue.name === "guided" && queue.step === "audit");

function queueRequest() {
  return {
    queue: queue.name,
    step: queue.step,
    label: queueHasClass() ? queue.label : null,
    search: queue.search?.text,
    ...(queue.name === "like" && queue.anchor),
  };
}

// The reply of a queue holds one of these. A pause is what stands between two steps, or after the last ECG.
async function show({ item = null, tiles = [], pause = null, cohort = null }) {
  several.clear();
  await viewer.show(item);
  sheet.show(tiles);
  if (item) view = "single";
  else if (tiles.length) view = "sheet";
  else view = cohort ? "cohort" : "pause";
  if (pause) drawPause(pause);
  if (cohort) drawCohort(cohort);
  drawPage();
  sheet.arrange();
  if (item) viewer.scrollToScope();
  startLooking();
  explainSoon();
}

async function visit(target, more = {}) {
  await show(await call("show", { ...target, ...more }));
}

async function advance() {
  tabMemory.write("queue", queue);
  const reply = queue.isSheet ? await call("sheet", sheet.request()) : await call("next", queueRequest());
  setState(reply.state);
  await show(reply);
  if (view === "sheet") call("prepare", sheet.request()).catch(complain);
}

function openQueue(changes) {
  return alone(async () => {
    const before = { ...queue };
    Object.assign(queue, changes);
    try {
      await advance();
    } catch (error) {
      Object.assign(queue, before);
      drawPage();
      throw error;
    }
  });
}

function openSimilar() {
  const anchor = view === "single" ? stretch.target : sheet.tile?.target;
  if (anchor) openQueue({ name: "like", anchor });
}

function openNextClass() {
  if (queueHasClass()) openQueue({ label: following(classNames(), queue.label) });
}

$("queue-class").onchange = (event) => openQueue({ label: event.target.value });
