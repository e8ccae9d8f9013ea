// The paper is drawn by the server. This keeps how it is shown, and which stretch an answer is about.
const ZOOMS = [0.5, 0.75, 1, 1.5, 2, 3, 4];
const following = (choices, value) => choices[(choices.indexOf(value) + 1) % choices.length];

const stripSeconds = (speed) => 250 / speed;
// A brief stretch stands in the middle of the paper.
const firstSecond = ({ start_s, end_s }, speed) => (start_s === null ? 0 : Math.min(start_s, (start_s + end_s - stripSeconds(speed)) / 2));

const viewer = {
  layout: "3x4", speed: 25, gain: 10, waves: false, zoom: 1,
  item: null,
  shown: null, // the start_s and end_s on the paper; null if it could not be drawn
  marked: null, // a stretch that the person chose
  opinion: [], // the model's, of what an answer would be about
  turn: 0,

  // An audit asks about its own window, wherever the paper has been scrolled to.
  get isFixed() { return Boolean(this.item?.audit); },

  async show(item) {
    Object.assign(this, { item, shown: null, marked: null, opinion: [] });
    callipers.clear();
    if (item) {
      const { start_s, end_s } = item.target;
      const isStretch = start_s !== null && (this.isFixed || !item.long || Math.abs(end_s - start_s - stripSeconds(this.speed)) > 0.01);
      Object.assign(this, { marked: isStretch ? { start_s, end_s } : null, from_s: firstSecond(item.target, this.speed) });
    }
    await this.redraw();
    for (const id of ["paper", "nearest"]) $(id).scrollTo(0, 0);
  },

  get target() {
    const { record } = this.item.target;
    if (this.isFixed) return this.item.target;
    const stretch = this.marked ?? (this.item.long ? this.shown ?? this.item.target : null);
    return { record, start_s: stretch?.start_s ?? null, end_s: stretch?.end_s ?? null };
  },

  async redraw(keepsCallipers) {
    const turn = ++this.turn;
    const { item, layout, speed, gain, waves } = this;
    this.label();
    if (!item) {
      // The first drawing on the page lends its grid to all, and has none to lend while it is hidden.
      for (const id of ["paper", "nearest"]) $(id).replaceChildren();
      return drawCaption(null);
    }
    const paper = (asked) => call("paper", { ...asked, layout, speed, gain, waves }).catch((error) => ({ error }));
    const { nearest } = item;
    const [own, beside] = await Promise.all([
      paper({ record: item.target.record, from_s: this.from_s, ...this.marked, opinion: !this.isFixed }),
      nearest && paper({ ...nearest.target, from_s: firstSecond(nearest.target, speed) }),
    ]);
    if (turn !== this.turn) return;
    const measured = [...$("paper").children].indexOf(callipers.svg);
    callipers.clear();
    this.put($("paper"), own);
    this.put($("nearest"), beside);
    this.shadeSaved();
    if (keepsCallipers && measured >= 0 && !own.error) callipers.place($("paper").children[measured], callipers.from, callipers.to);
    this.shown = own.error ? null : { start_s: own.start_s, end_s: own.end_s };
    Object.assign(this, { from_s: own.start_s ?? 0, opinion: own.opinion ?? [] });
    $("intervals").textContent = own.intervals ?? "";
    drawCaption(item, own.says);
    drawScroller();
    drawControls();
  },

  put(box, page) {
    if (!page || page.error) return box.replaceChildren(make("p", "", page?.error.message));
    box.innerHTML = page.strips.map((strip) => strip.svg).join("");
    [...box.children].forEach((svg, index) => {
      svg.dataset.start = page.strips[index].start_s;
      svg.style.setProperty("--mm", svg.viewBox.baseVal.width);
      svg.classList.toggle("context", page.strips[index].start_s >= page.end_s);
    });
    // A page fills the width, or less if its rhythm strip would be out of sight. Faster paper runs past it.
    const { width, height } = box.firstChild.viewBox.baseVal;
    const page_mm = Math.max(210, width > 320 ? width / 2 + 5 : width);
    const isCart = this.layout === "3x4" && this.item.has_cart_layout && this.gain <= 10;
    box.style.setProperty("--page", page_mm);
    box.style.setProperty("--tall", isCart ? height : 1);
  },

  label() {
    setText("layout", this.layout === "3x4" ? "3×4" : "Rows");
    setText("speed", `${this.speed} mm/s`);
    setText("gain", `${this.gain} mm/mV`);
    setPressed("waves", this.waves);
    $("layout").hidden = !this.item?.has_cart_layout;
    $("wave-legend").hidden = !this.waves;
    document.body.style.setProperty("--zoom", this.zoom);
  },

  shadeSaved() {
    for (const svg of $("paper").querySelectorAll("svg")) {
      const { width, height } = svg.viewBox.baseVal;
      const mm = (seconds) => clamp(PAPER.left_mm + (seconds - svg.dataset.start) * this.speed, PAPER.left_mm, width);
      for (const { start_s, end_s, label } of this.item.labelled.filter((span) => mm(span.end_s) > mm(span.start_s))) {
        const fill = colourOf(label);
        const name = Object.assign(shape("text", { x: mm(start_s) + 0.5, y: 3.5, fill, "font-weight": "bold" }), { textContent: label });
        svg.append(shape("rect", { class: "saved", x: mm(start_s), width: mm(end_s) - mm(start_s), height, fill, opacity: 0.13 }), name);
      }
    }
  },

  change(settings) {
    Object.assign(this, settings);
    return this.redraw("waves" in settings || "marked" in settings);
  },

  zoomBy(steps) {
    this.zoom = ZOOMS[clamp(ZOOMS.indexOf(this.zoom) + steps, 0, ZOOMS.length - 1)];
    this.label();
  },

  goTo(from_s) {
    if (!this.shown) return;
    from_s = clamp(from_s, 0, this.item.duration_s - (this.shown.end_s - this.shown.start_s));
    if (Math.abs(from_s - this.from_s) > 0.01) return this.change({ from_s });
  },

  // Across zoomed paper first, and then through the recording.
  scroll(right, down) {
    const box = $("paper");
    const before = box.scrollLeft;
    box.scrollBy(80 * right, 80 * down);
    if (right && box.scrollLeft === before) this.goTo(this.from_s + 2 * right);
  },

  turnPage(pages) {
    if (this.shown) this.goTo(this.from_s + pages * (this.shown.end_s - this.shown.start_s));
  },

  mark(isEnd) {
    if (!this.shown || this.isFixed) return;
    if ($("scroller").hidden && !callipers.svg) return say("Set the callipers on the stretch first.");
    const [start_s, end_s] = callipers.seconds ?? [this.shown.start_s, this.shown.end_s];
    const marked = { start_s, end_s: Math.min(end_s, this.item.duration_s) };
    if (isEnd && this.marked?.start_s < end_s) marked.start_s = this.marked.start_s;
    if (!isEnd && this.marked?.end_s > start_s) marked.end_s = this.marked.end_s;
    callipers.clear();
    this.change({ marked });
  },

  unmark() {
    callipers.clear();
    if (this.marked && !this.isFixed) this.change({ marked: null });
  },
};
