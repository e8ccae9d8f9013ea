// Getting about a long recording: its overview, its episodes, and a typed time.
const OVERVIEW_WIDTH = 1000;

function drawScroller() {
  const { duration_s, overview, episodes_text } = viewer.item;
  const fitsOnPage = !viewer.shown || viewer.shown.end_s - viewer.shown.start_s >= duration_s;
  setShown({ scroller: !fitsOnPage, "list-episodes": episodes_text });
  setText("list-episodes", `${episodes_text}…`);
  Object.assign($("position"), { max: duration_s, value: viewer.from_s });

  const scale = OVERVIEW_WIDTH / duration_s;
  const bar = ({ start_s, end_s }, height, fill) =>
    makeShape("rect", { x: scale * start_s, width: Math.max(2, scale * (end_s - start_s)), height, fill });
  const steps = overview.map((share, bin) => `V${1 - 0.8 * share}H${(OVERVIEW_WIDTH * (bin + 1)) / overview.length}`);
  fill("overview", [
    makeShape("path", { d: `M0 1${steps.join("")}V1z`, fill: "#a9c9e8" }),
    ...viewer.labelled.map((span) => bar(span, 0.18, colourOf(span.label))),
    viewer.shown && bar(viewer.shown, 1, "#1c243022"),
    stretch.marked && bar(stretch.marked, 1, "#f0e442aa"),
  ]);
}

async function fetchEpisodes() {
  const { target, label } = viewer.item;
  const { episodes } = await call("episodes", { record: target.record, label });
  return episodes;
}

// An answer is then for the episode or, if that is longer than a strip, for its first strip.
function openEpisode({ start_s, end_s }) {
  const { target, label } = viewer.item;
  const stripEnd_s = start_s + STRIP_MM / viewer.speed;
  return visit({ record: target.record, start_s, end_s: Math.min(end_s, stripEnd_s) }, { label });
}

const nextEpisode = (direction) => alone(async () => {
  if (!viewer.item?.episodes_text) return;
  const now_s = stretch.target.start_s ?? -1;
  const beyond = (await fetchEpisodes()).filter((episode) => direction * (episode.start_s - now_s) > 0.01);
  if (beyond.length) await openEpisode(beyond.at(direction > 0 ? 0 : -1));
  else say(`There is no ${direction > 0 ? "later" : "earlier"} one.`);
});

const listEpisodes = () => alone(async () => {
  const episodes = await fetchEpisodes();
  const title = ({ start_s, end_s, label }) => `${clock(start_s)}  ${label}, ${duration(end_s - start_s)}`;
  $("episodes-title").textContent = `${viewer.item.episodes_text} in ${viewer.item.target.record}`;
  $("episode-list").replaceChildren();
  for (const episode of episodes) $("episode-list").add(new Option(title(episode)));
  $("episode-list").selectedIndex = Math.max(0, episodes.findIndex((episode) => episode.end_s > viewer.from_s));

  const form = $("episodes").firstElementChild;
  form.onsubmit = () => void alone(() => openEpisode(episodes[$("episode-list").selectedIndex]));
  $("episode-list").ondblclick = () => form.requestSubmit();
  $("episodes").showModal();
});

async function goToTypedTime() {
  const text = await askText("Go to a time from the start: h:mm:ss, m:ss or seconds");
  if (!text) return;
  const isTime = /^(\d+:){0,2}\d+([.,]\d+)?$/.test(text);
  const seconds = text.replace(",", ".").split(":").reduce((total, part) => 60 * total + Number(part), 0);
  await alone(async () => {
    const { duration_s } = viewer.item;
    if (!isTime || seconds > duration_s) throw new Error(`Give a time from 0:00:00 to ${clock(duration_s)}.`);
    await viewer.goTo(seconds);
  });
}

$("position").addEventListener("input", (event) => viewer.goTo(Math.round(event.target.value)));

// The wheel moves through the recording, unless the paper itself needs it to scroll.
$("paper").addEventListener("wheel", (event) => {
  const { scrollWidth, clientWidth, scrollHeight, clientHeight } = $("paper");
  if (scrollWidth > clientWidth + 1) return;
  const isTall = scrollHeight > clientHeight + 1;
  const amount = event.deltaX || (isTall ? 0 : event.deltaY);
  if (amount) viewer.goTo(viewer.from_s + clamp(amount / 50, -2, 2));
}, { passive: true });
