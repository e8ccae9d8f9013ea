// What each button and key does.
const BUTTONS = {
  ...Object.fromEntries(QUEUES.map((name) => [name, () => openQueue({ name })])),
  many: () => openQueue({ isSheet: !sheet.isOpen }),
  "start-audit": () => alone(() => call("audit", { label: queue.label }).then(setState).then(advance)),
  confirm: () => sheet.confirm(),
  yes: () => answer("label", [...chosen, suggested()]),
  reject,
  other: nameClass,
  several: () => setPressed("several", (isPicking = !isPicking)),
  skip: () => answer("skip"),
  undo,
  redo,
  find: () => finder.open(),
  history: () => log.open(),
  "log-more": () => log.draw(log.count + LOG_ROWS),
  export: exportRun,
  help: () => $("keys").showModal(),
  layout: () => viewer.change({ layout: following(["3x4", "rows"], viewer.layout) }),
  speed: () => viewer.change({ speed: following(PAPER.speeds, viewer.speed) }),
  gain: () => viewer.change({ gain: following(PAPER.gains, viewer.gain) }),
  waves: () => viewer.change({ waves: !viewer.waves }),
  smaller: () => viewer.zoomBy(-1),
  larger: () => viewer.zoomBy(1),
  callipers: () => callipers.toggle(),
  compare: () => setPressed("compare", document.querySelector("main").classList.toggle("compare")),
  "mark-start": () => viewer.mark(false),
  "mark-end": () => viewer.mark(true),
  "next-episode": (event) => nextEpisode(event.shiftKey ? -1 : 1),
  time: goToTime,
};
for (const [id, action] of Object.entries(BUTTONS)) $(id).onclick = action;
$("queue-class").onchange = (event) => openQueue({ label: event.target.value });
// The second click of a double click would act on the next ECG, or the next row, unseen.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("#answers, #log, #tiles") && event.stopPropagation(), true);
// After a click, Enter and the letters must still be the page's keys.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur(), true);
addEventListener("change", (event) => event.target.matches("select, [type=range]") && event.target.blur());
for (const dialog of document.querySelectorAll("dialog")) dialog.querySelector(".close").onclick = () => dialog.close();

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS = {
  0: reject,
  K: () => hasClass() && openQueue({ label: following(classNames(), queue.label) }),
  "=": BUTTONS.larger,
  ESCAPE: () => viewer.unmark(),
  ENTER: () => (chosen.size ? answer("label", [...chosen]) : $("start-audit").checkVisibility() && $("start-audit").click()),
  PAGEDOWN: () => viewer.turnPage(1),
  PAGEUP: () => viewer.turnPage(-1),
};
const SHEET_KEYS = { 0: reject, ENTER: BUTTONS.confirm, ESCAPE: BUTTONS.many, DELETE: BUTTONS.skip, BACKSPACE: BUTTONS.skip, " ": () => sheet.enlarge(), "?": BUTTONS.help };

function actionOf({ key, code, shiftKey, altKey, ctrlKey, metaKey, repeat, target }) {
  const name = key.toUpperCase();
  const isBracket = "[]".includes(key); // on many keyboards these take Alt or AltGr
  const once = (action) => action && (repeat ? () => {} : action);
  if ((ctrlKey || metaKey) && "ZY".includes(name)) return once(shiftKey || name === "Y" ? redo : undo);
  if (metaKey || ((ctrlKey || altKey) && !isBracket) || (["Enter", " "].includes(key) && target.matches("button, a, select"))) return null;
  if (key in ARROWS) {
    if (target.matches("select")) return null;
    return () => (sheet.isOpen ? sheet.move(...ARROWS[key]) : callipers.svg ? callipers.nudge(...ARROWS[key], shiftKey) : viewer.scroll(...ARROWS[key]));
  }
  if (key.startsWith("Page")) return KEYS[name];
  // A French keyboard needs Shift to type a digit. Shift adds a class only where it types something else.
  if (/^[1-9]$/.test(key)) return once(() => pick(key - 1, false));
  const place = /^Digit[1-9]$/.test(code) && !isBracket ? code.at(-1) - 1 : -1;
  if (state.classes[place]) return once(() => pick(place, shiftKey));
  if (sheet.isOpen) return once(/^[A-Z]$/.test(name) ? () => sheet.toggle(name.charCodeAt(0) - 65) : SHEET_KEYS[name]);
  const own = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === name);
  return once(own ? () => own.checkVisibility() && !own.disabled && BUTTONS[own.id]({ shiftKey }) : KEYS[name]);
}

addEventListener("keydown", (event) => {
  const dialog = document.querySelector("dialog[open]");
  const action = dialog ? dialog.id === "enlarged" && event.key === " " && (() => event.repeat || dialog.close()) : state && actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
});
addEventListener("focus", () => state && refresh());
