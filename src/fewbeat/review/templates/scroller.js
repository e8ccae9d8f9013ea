// Getting about a long recording: its overview, its episodes, and a typed time.
function drawScroller() {
  const { duration_s, overview, labelled, episodes, episode_count } = viewer.item;
  $("scroller").hidden = duration_s <= 12;
  Object.assign($("position"), { max: duration_s, value: viewer.from_s });
  const bar = (span, y, height, fill) =>
    shape("rect", { x: (1000 * span.start_s) / duration_s, width: Math.max(2, (1000 * (span.end_s - span.start_s)) / duration_s), y, height, fill });
  const steps = overview.map((probability, index) => `V${1 - 0.8 * probability}H${(1000 * (index + 1)) / overview.length}`).join("");
  $("overview").replaceChildren(
    shape("path", { d: `M0 1${steps}V1z`, fill: "#a9c9e8" }),
    ...labelled.map((span) => bar(span, 0, 0.18, colourOf(span.label))),
    ...[viewer.shown && bar(viewer.shown, 0, 1, "#1c243022"), viewer.marked && bar(viewer.marked, 0, 1, "#f0e442aa")].filter(Boolean),
  );
  const title = (own) => `${clock(own.start_s)} ${own.label}, ${length(own.end_s - own.start_s)}`;
  $("episodes").replaceChildren(new Option(`${thousands(episode_count)} found`, ""), ...episodes.map((own, index) => new Option(title(own), index)));
  $("episodes").hidden = $("next-episode").hidden = !episodes.length;
}

// An answer is then for the episode or, if that is longer than a strip, for its first strip.
const openEpisode = ({ start_s, end_s }) => alone(() =>
  visit({ record: viewer.item.target.record, start_s, end_s: Math.min(end_s, start_s + stripSeconds(viewer.speed)) }, { label: viewer.item.label }));

function nextEpisode(direction) {
  const now_s = viewer.target.start_s ?? -1;
  const beyond = viewer.item.episodes.filter((own) => direction * (own.start_s - now_s) > 0.01);
  return beyond.length ? openEpisode(beyond.at(direction > 0 ? 0 : -1)) : say(`There is no ${direction > 0 ? "later" : "earlier"} episode.`);
}

async function goToTime() {
  const text = await ask("Go to a time from the start: h:mm:ss, m:ss or seconds");
  if (!text) return;
  const isTime = /^(\d+:){0,2}\d+([.,]\d+)?$/.test(text);
  const seconds = text.replace(",", ".").split(":").reduce((total, part) => 60 * total + Number(part), 0);
  await alone(async () => {
    if (!isTime || seconds > viewer.item.duration_s) throw new Error(`Give a time from 0:00:00 to ${clock(viewer.item.duration_s)}.`);
    await viewer.goTo(seconds);
  });
}

$("episodes").onchange = (event) => event.target.value && openEpisode(viewer.item.episodes[event.target.value]);
$("position").addEventListener("input", (event) => viewer.goTo(Math.round(event.target.value)));
$("paper").addEventListener("wheel", (event) => {
  const box = $("paper");
  const fits = box.scrollWidth <= box.clientWidth + 1 && box.scrollHeight <= box.clientHeight + 1;
  const amount = event.deltaX || (fits ? event.deltaY : 0);
  if (amount && box.scrollWidth <= box.clientWidth + 1) viewer.goTo(viewer.from_s + clamp(amount / 50, -2, 2));
}, { passive: true });
