// Many ECGs at once. Each starts with the model's answer, so that only its mistakes take a click.
const CAPTION_PX = 25;
const COLUMN_CHOICES = [1, 2, 3, 4, 5, 6, 8];

const keyOf = ({ record, start_s, end_s }) => JSON.stringify([record, start_s, end_s]);

// What the person has set on a sheet and not yet saved. It outlasts a change of view and a reload.
const marks = {
  byTarget: new Map(tabMemory.read("marks")),

  get count() {
    return this.byTarget.size;
  },

  get targets() {
    return [...this.byTarget.values()].map((entry) => entry.target);
  },

  keep(tiles) {
    for (const { target, kind, label, isByHand } of tiles) this.byTarget.set(keyOf(target), { target, kind, label, isByHand });
    this.store();
  },

  forget(targets) {
    for (const target of targets) this.byTarget.delete(keyOf(target));
    this.store();
  },

  // Without a new name, the class has been deleted.
  rename(oldName, newName) {
    const affected = [...this.byTarget.values()].filter((entry) => entry.label === oldName);
    if (newName) this.keep(affected.map((entry) => ({ ...entry, label: newName })));
    else this.forget(affected.map((entry) => entry.target));
  },

  store() {
    tabMemory.write("marks", [...this.byTarget]);
  },
};

function tileText({ kind, label }) {
  const name = label ?? "the new class";
  return { label: name, reject: `not ${name}`, none: "none", skip: "skipped" }[kind];
}

const sheet = {
  tiles: [], // each with its target, its drawing, and its answer so far: a kind and a label
  outlined: 0,
  columns: 1,

  get tile() {
    return this.tiles[this.outlined];
  },

  request() {
    const count = Number(localStorage["tile-count"]) || null; // without one, the server picks what is legible
    return { ...queueRequest(), view: $("tile-view").value, count, keep: marks.targets };
  },

  show(tiles) {
    this.tiles = tiles.map((tile) => ({ ...tile, ...marks.byTarget.get(keyOf(tile.target)) }));
    this.outlined = 0;
    $("tile-count").value = PAPER.sheet_sizes.find((size) => size >= (this.request().count ?? tiles.length));
    fill("tiles", this.tiles.map((tile, index) => this.makeTile(tile, index)));
    $("tiles").scrollTo(0, 0);
    this.draw();
  },

  makeTile(tile, index) {
    const trace = make("div", "trace", tile.error);
    if (tile.svg) trace.innerHTML = tile.svg;
    const enlarge = makeButton(["Enlarge"], (event) => {
      event.stopPropagation();
      this.outline(index);
      this.enlarge();
    });
    const rate = make("span", "rate", tile.rate);
    const caption = make("p", "", make("b", ""), rate, make("span", "end soft", where(tile.target)), enlarge);
    return Object.assign(make("div", "tile", caption, trace), { role: "checkbox", onclick: () => this.toggle(index) });
  },

  // As many columns as make a typical drawing largest.
  arrange() {
    const boxes = [...$("tiles").querySelectorAll("svg")].map((svg) => svg.viewBox.baseVal);
    const drawing = boxes.sort((one, other) => one.height - other.height)[Math.floor(boxes.length / 2)];
    if (!drawing) return;
    const { clientWidth, clientHeight } = $("tiles");
    const scale = (columns) => {
      const rowHeight = clientHeight / Math.ceil(this.tiles.length / columns) - CAPTION_PX;
      return Math.min(clientWidth / columns / drawing.width, rowHeight / drawing.height);
    };
    this.columns = COLUMN_CHOICES.reduce((best, columns) => (scale(columns) > scale(best) ? columns : best));
    $("tiles").style.setProperty("--columns", this.columns);
  },

  draw() {
    this.tiles.forEach((tile, index) => {
      const element = $("tiles").children[index];
      element.className = `tile ${tile.kind}`;
      element.classList.toggle("outlined", index === this.outlined);
      element.ariaChecked = tile.kind === "label";
      element.style.setProperty("--c", classNamed(tile.label)?.colour ?? "var(--accent)");
      element.querySelector("b").textContent = tileText(tile);
    });
    const groups = Map.groupBy(this.tiles.filter((tile) => tile.kind !== "skip"), tileText);
    const tally = [...groups].map(([text, tiles]) => `${tiles.length} ${text}`);
    const isAnyByHand = this.tiles.some((tile) => tile.isByHand);
    setText("confirm", tally.length ? `Save ${tally.join(", ")}` : "Skip them all");
    $("forget-marks").hidden = !marks.count;
    setText("all-none", isAnyByHand ? "None of the rest" : "None of these");
    setText("all-other", isAnyByHand ? "A class for the rest…" : "A class for all…");
    drawAnswerButtons();
  },

  // An ECG that could not be drawn stays skipped.
  change(tiles, answer) {
    if (isBusy) return;
    const drawn = tiles.filter((tile) => tile.svg);
    for (const tile of drawn) Object.assign(tile, answer);
    marks.keep(drawn);
    this.draw();
  },

  toggle(index) {
    this.outlined = index;
    this.change([this.tile], { kind: this.tile.kind === "label" ? "reject" : "label", isByHand: true });
  },

  markOutlined(kind, label = this.tile.label) {
    this.change([this.tile], { kind, label, isByHand: true });
    this.move(1, 0);
  },

  markTheRest(answer) {
    this.change(this.tiles.filter((tile) => !tile.isByHand), answer);
    startLooking();
  },

  async nameTheRest() {
    const label = await askText("Label these with a new class, or any by name. Those that you set stay as they are.", { list: "known" });
    if (!label) return;
    this.nameTheNameless(label);
    this.markTheRest({ kind: "label", label });
  },

  nameTheNameless(label) {
    this.change(this.tiles.filter((tile) => !tile.label), { label });
  },

  forgetMarks() {
    marks.forget(marks.targets);
    return openQueue({});
  },

  outline(index) {
    this.outlined = clamp(index, 0, this.tiles.length - 1);
    this.draw();
    $("tiles").children[this.outlined].scrollIntoView({ block: "nearest" });
  },

  move(right, down) {
    this.outline(this.outlined + right + down * this.columns);
  },

  enlarge() {
    const { target } = this.tile;
    return alone(async () => {
      const page = await call("paper", { ...target, from_s: firstSecond(target, 25), speed: 25, gain: 10 });
      $("enlarged").querySelector("h2").textContent = where(target);
      $("enlarged").querySelector(".paper").innerHTML = page.strips.map((strip) => strip.svg).join("");
      $("enlarged").showModal();
    });
  },

  // In a small window the sheet scrolls. True if there was more of it to show.
  scrollOn() {
    const isCutOff = $("tiles").lastChild.getBoundingClientRect().bottom > $("tiles").getBoundingClientRect().bottom + 1;
    if (isCutOff) $("tiles").scrollBy(0, $("tiles").clientHeight);
    return isCutOff;
  },

  async confirm() {
    if (!hasBeenSeen()) return;
    if (this.scrollOn()) {
      say("Nothing is saved yet: here is the rest of the sheet.");
      return startLooking();
    }
    const needsLabel = (tile) => tile.kind === "label" || tile.kind === "reject";
    if (this.tiles.some((tile) => needsLabel(tile) && !tile.label)) {
      const label = await askText("Name the new class", { list: "known" });
      if (!label) return;
      this.nameTheNameless(label);
    }
    if (!(await mayTeach())) return;

    const [first] = this.tiles;
    const answers = this.tiles.map((tile) => {
      const { target, kind, label, purpose, asked_about } = tile;
      return { ...target, kind, labels: needsLabel(tile) ? [label] : [], purpose, asked_about };
    });
    const request = { answers, seen: first.seen };
    first.seen = null; // after a warning about another tab, the same answers go through
    await alone(async () => {
      await save("answer", request);
      await advance();
    });
  },
};

addEventListener("resize", () => sheet.arrange());
$("tile-view").value = localStorage["tile-view"] ?? "strip";
for (const id of ["tile-view", "tile-count"]) {
  $(id).onchange = () => {
    localStorage[id] = $(id).value;
    openQueue({});
  };
}
