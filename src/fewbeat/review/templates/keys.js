// What each button and key does. A letter means the same in every view.
const BUTTONS = {
  "step-teach": () => openStep("teach"),
  "step-confirm": () => openStep("confirm"),
  "step-audit": () => openStep("audit"),
  resume: resumeGuide,
  "go-on": () => hasBeenSeen() && goOn(),
  likeliest: () => openQueue({ name: "likeliest" }),
  edge: () => openQueue({ name: "edge" }),
  like: openSimilar,
  unlike: () => openQueue({ name: "unlike" }),
  many: () => openQueue({ isSheet: view !== "sheet" }),
  "show-cohort": openCohort,

  yes: answerYes,
  no: answerNo,
  other: answerByName,
  several: () => setPressed("several", (several.isOn = !several.isOn)),
  skip: () => answer("skip"),
  undo,
  redo,
  confirm: () => sheet.confirm(),
  "all-none": () => sheet.markTheRest({ kind: "none" }),
  "forget-marks": () => sheet.forgetMarks(),
  "all-other": () => sheet.nameTheRest(),

  find: () => finder.open(),
  history: () => log.open(),
  "log-more": () => log.draw(log.count + HISTORY_ROWS),
  "log-undo": () => log.undo(),
  "set-focus": () => openFocus(explanation.label),
  help: () => $("keys").showModal(),

  layout: () => viewer.change({ layout: following(["3x4", "rows"], viewer.layout) }),
  speed: () => viewer.change({ speed: following(PAPER.speeds, viewer.speed) }),
  gain: () => viewer.change({ gain: following(PAPER.gains, viewer.gain) }),
  waves: () => viewer.change({ waves: !viewer.waves }),
  smaller: () => viewer.zoomBy(-1),
  larger: () => viewer.zoomBy(1),
  compare: () => setPressed("compare", document.querySelector("main").classList.toggle("compare")),
  callipers: () => callipers.toggle(),
  "mark-start": () => alone(() => stretch.begin()),
  "mark-end": () => alone(() => stretch.end()),
  "list-episodes": listEpisodes,
  time: goToTypedTime,
};

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PAGE_TURNS = { PageUp: -1, PageDown: 1 };

// Keys that have no button of their own.
const KEYS = { 0: () => answer("none"), K: openNextClass, T: () => $("step-audit").click() };
const KEYS_OF_VIEW = {
  single: {
    ENTER: () => several.names.size && answer("label", [...several.names]),
    ESCAPE: () => alone(() => stretch.clear()),
    J: (event) => nextEpisode(event.shiftKey ? -1 : 1),
    "=": BUTTONS.larger,
  },
  sheet: { ENTER: BUTTONS.confirm, ESCAPE: BUTTONS.many, " ": () => sheet.enlarge() },
  pause: { ENTER: BUTTONS["go-on"] },
};

function moveBy(right, down, withShift) {
  if (view === "sheet") sheet.move(right, down);
  else if (callipers.svg) callipers.nudge(right, down, withShift);
  else viewer.scroll(right, down);
}

// These go on while the key is held down.
function movement({ key, shiftKey }) {
  if (view !== "single" && view !== "sheet") return null;
  if (key in ARROWS) return () => moveBy(...ARROWS[key], shiftKey);
  if (key in PAGE_TURNS) return () => viewer.turnPage(PAGE_TURNS[key]);
  return null;
}

// A French keyboard needs Shift to type a digit, so Shift adds a class only where it types something else.
function classKey({ key, code, shiftKey }) {
  if (/^[1-9]$/.test(key)) return () => pickClass(key - 1, false);
  const index = /^Digit[1-9]$/.test(code) && !"[]".includes(key) ? code.at(-1) - 1 : -1;
  return state.classes[index] ? () => pickClass(index, shiftKey) : null;
}

// A button in a closed menu still has its key.
function buttonKey(name) {
  const button = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === name);
  return button && !button.disabled && !button.closest("[hidden]") ? BUTTONS[button.id] : null;
}

function isTheBrowsers({ key, altKey, ctrlKey, metaKey, target }) {
  const isBracket = "[]".includes(key); // on many keyboards these take Alt or AltGr
  if (metaKey || ((ctrlKey || altKey) && !isBracket)) return true;
  if (key === "Enter" || key === " ") return target.matches("button, a, select, summary");
  return key in ARROWS && target.matches("select");
}

function pageAction(event) {
  const name = event.key.toUpperCase();
  if ((event.ctrlKey || event.metaKey) && (name === "Z" || name === "Y")) return event.shiftKey || name === "Y" ? redo : undo;
  if (isTheBrowsers(event)) return null;
  return movement(event) ?? classKey(event) ?? buttonKey(name) ?? KEYS_OF_VIEW[view]?.[name] ?? KEYS[name];
}

function dialogAction(dialog, { key, target }) {
  if (dialog.id === "enlarged" && key === " ") return () => dialog.close();
  if (target.id === "episode-list" && key === "Enter") return () => target.form.requestSubmit();
  return null;
}

addEventListener("keydown", (event) => {
  if (!state) return;
  const dialog = document.querySelector("dialog[open]");
  const action = dialog ? dialogAction(dialog, event) : pageAction(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || movement(event)) action(event);
});

for (const [id, action] of Object.entries(BUTTONS)) $(id).onclick = action;

addEventListener("click", (event) => {
  const { target, detail: clicks } = event;
  // The second click of a double click would act on the next ECG, or the next row, unseen.
  if (clicks > 1 && target.closest("#answers, #log, #tiles")) event.stopPropagation();
  // After a click, Enter and the letters must still be the page's keys.
  if (clicks) target.closest("button, summary")?.blur();
  for (const menu of document.querySelectorAll(".menu[open]")) {
    const hasChosen = menu.id === "more" && target.closest("button");
    if (hasChosen || !menu.contains(target)) menu.open = false;
  }
}, true);

addEventListener("change", ({ target }) => {
  if (target.matches("select, [type=range]") && !target.closest("dialog")) target.blur();
});
