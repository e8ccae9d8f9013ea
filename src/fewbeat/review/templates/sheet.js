// Many candidates at once. Each starts with the model's answer, so that only its mistakes take a key.
const CAPTION_PX = 25;

const sheet = {
  tiles: [], // each with its target, svg, and answer so far: a kind and a label
  at: 0,

  get isOpen() { return this.tiles.length > 0; },
  get tile() { return this.tiles[this.at]; },
  get settings() { return { view: $("tile-view").value, count: Number($("tile-count").value) }; },

  show(tiles) {
    Object.assign(this, { tiles, at: 0 });
    $("tiles").replaceChildren(...tiles.map((tile, index) => {
      const paper = make("div", "trace", tile.error);
      if (tile.svg) paper.innerHTML = tile.svg;
      const caption = make("p", "", make("kbd", "", String.fromCharCode(65 + index)), make("b", ""), make("span", "end soft", where(tile.target)));
      return Object.assign(make("div", "tile", caption, paper), { role: "checkbox", onclick: () => this.toggle(index) });
    }));
    this.draw();
  },

  // As many columns as make the drawings largest.
  arrange() {
    const { width = 1, height = 1 } = $("tiles").querySelector("svg")?.viewBox.baseVal ?? {};
    const { clientWidth, clientHeight } = $("tiles");
    const scale = (columns) => Math.min(clientWidth / columns / width, (clientHeight / Math.ceil(this.settings.count / columns) - CAPTION_PX) / height);
    this.columns = [2, 3, 4, 5, 6, 8].reduce((best, columns) => (scale(columns) > scale(best) ? columns : best));
    $("tiles").style.setProperty("--columns", this.columns);
  },

  draw() {
    this.tiles.forEach(({ kind, label }, index) => {
      const element = $("tiles").children[index];
      const name = label ?? "this class";
      Object.assign(element, { className: `tile ${kind}${index === this.at ? " current" : ""}`, ariaChecked: kind === "label" });
      element.style.setProperty("--c", label ? colourOf(label) : "var(--accent)");
      element.querySelector("b").textContent = { label: name, reject: `not ${name}`, none: "none", skip: "skipped" }[kind];
    });
    setText("confirm", `Confirm ${this.tiles.filter((tile) => tile.kind !== "skip").length}`);
  },

  // An ECG that could not be drawn stays skipped.
  set(kind, label) {
    if (!isBusy && this.tile.svg) Object.assign(this.tile, { kind }, label && { label });
    this.draw();
  },

  toggle(index) {
    if (index >= this.tiles.length) return;
    this.at = index;
    this.set(this.tile.kind === "label" ? "reject" : "label");
  },

  propose(label) {
    for (const tile of this.tiles) tile.label = label;
    this.draw();
  },

  move(right, down) {
    this.at = clamp(this.at + right + down * this.columns, 0, this.tiles.length - 1);
    this.draw();
    $("tiles").children[this.at].scrollIntoView({ block: "nearest" });
  },

  enlarge: () => alone(async () => {
    const { target } = sheet.tile;
    const page = await call("paper", { ...target, from_s: firstSecond(target, 25), speed: 25, gain: 10 });
    $("enlarged").firstChild.textContent = where(target);
    $("enlarged").querySelector(".paper").innerHTML = page.strips.map((strip) => strip.svg).join("");
    $("enlarged").showModal();
  }),

  async confirm() {
    if (!this.tiles.every((tile) => tile.label)) await nameClass();
    if (!this.tiles.every((tile) => tile.label) || !(await mayTeach())) return;
    await alone(async () => {
      const [first] = this.tiles;
      const answers = this.tiles.map(({ target, kind, label }) => ({ ...target, kind, labels: ["label", "reject"].includes(kind) ? [label] : [] }));
      const asked = { answers, seen: first.seen };
      first.seen = null;
      await save("answer", asked);
      await advance();
    });
  },
};

addEventListener("resize", () => sheet.arrange());
for (const id of ["tile-view", "tile-count"]) {
  $(id).value = localStorage[id] ?? $(id).value;
  $(id).onchange = () => {
    localStorage[id] = $(id).value;
    openQueue({});
  };
}
