// The paper is drawn by the server. This keeps how it is shown, and which stretch an answer is about.
const ZOOMS = [0.5, 0.75, 1, 1.5, 2, 3, 4];
const following = (choices, value) => choices[(choices.indexOf(value) + 1) % choices.length];

const viewer = {
  layout: "3x4", speed: 25, gain: 10, waves: false, zoom: 1,
  item: null,
  shown: null, // the start_s and end_s on the paper; null if it could not be drawn
  marked: null, // a stretch that the person chose
  isFixed: false, // an audit asks about its own window, wherever the paper has been scrolled to
  turn: 0,

  async show(item, isFixed) {
    const { start_s, end_s } = item.target;
    const isStretch = start_s !== null && (isFixed || !item.long || Math.abs(end_s - start_s - 250 / this.speed) > 0.01);
    Object.assign(this, { item, isFixed, shown: null, marked: isStretch ? { start_s, end_s } : null });
    this.from_s = start_s ?? 0;
    await this.redraw();
    for (const id of ["paper", "nearest"]) $(id).scrollTo(0, 0);
  },

  get target() {
    const { record } = this.item.target;
    if (this.isFixed) return this.item.target;
    const stretch = this.marked ?? (this.item.long ? this.shown ?? this.item.target : null);
    return { record, start_s: stretch?.start_s ?? null, end_s: stretch?.end_s ?? null };
  },

  async redraw() {
    const turn = ++this.turn;
    const { item, layout, speed, gain, waves } = this;
    this.label();
    if (!item) return;
    const paper = (asked) => call("paper", { ...asked, layout, speed, gain, waves }).catch((error) => ({ error }));
    const [own, beside] = await Promise.all([
      paper({ record: item.target.record, from_s: this.from_s, ...this.marked }),
      item.nearest && paper({ record: item.nearest.record, from_s: item.nearest.start_s }),
    ]);
    if (turn !== this.turn) return;
    callipers.clear();
    this.put($("paper"), own);
    this.put($("nearest"), beside);
    this.shown = own.error ? null : { start_s: own.start_s, end_s: own.end_s };
    this.from_s = own.start_s ?? 0;
    $("intervals").textContent = own.intervals ?? "";
    this.drawScroller();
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

  drawScroller() {
    const { duration_s, overview, labelled } = this.item;
    const { start_s, end_s } = this.target;
    $("scope").textContent = start_s === null ? "" : `Your answer is for ${clock(start_s)} to ${clock(end_s)}`;
    $("scroller").hidden = duration_s <= 12;
    Object.assign($("position"), { max: duration_s, value: this.from_s });
    const bar = (span, y, height, fill) =>
      shape("rect", { x: (1000 * span.start_s) / duration_s, width: Math.max(2, (1000 * (span.end_s - span.start_s)) / duration_s), y, height, fill });
    const steps = overview.map((probability, index) => `V${1 - 0.8 * probability}H${(1000 * (index + 1)) / overview.length}`).join("");
    $("overview").replaceChildren(
      shape("path", { d: `M0 1${steps}V1z`, fill: "#a9c9e8" }),
      ...labelled.map((span) => bar(span, 0, 0.18, colourOf(span.label))),
      ...[this.shown && bar(this.shown, 0, 1, "#1c243022"), this.marked && bar(this.marked, 0, 1, "#f0e442aa")].filter(Boolean),
    );
  },

  change(settings) {
    Object.assign(this, settings);
    return this.redraw();
  },

  zoomBy(steps) {
    this.zoom = ZOOMS[clamp(ZOOMS.indexOf(this.zoom) + steps, 0, ZOOMS.length - 1)];
    this.label();
  },

  goTo(from_s) {
    if (!this.shown) return;
    from_s = clamp(from_s, 0, this.item.duration_s - (this.shown.end_s - this.shown.start_s));
    if (Math.abs(from_s - this.from_s) > 0.01) this.change({ from_s });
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
    if (!this.shown || this.isFixed || $("scroller").hidden) return;
    const [start_s, end_s] = callipers.seconds ?? [this.shown.start_s, this.shown.end_s];
    const marked = { start_s, end_s: Math.min(end_s, this.item.duration_s) };
    if (isEnd && this.marked?.start_s < end_s) marked.start_s = this.marked.start_s;
    if (!isEnd && this.marked?.end_s > start_s) marked.end_s = this.marked.end_s;
    this.change({ marked });
  },

  unmark() {
    callipers.clear();
    if (this.marked && !this.isFixed) this.change({ marked: null });
  },
};

$("position").addEventListener("input", (event) => viewer.goTo(Math.round(event.target.value)));
$("paper").addEventListener("wheel", (event) => {
  const box = $("paper");
  const fits = box.scrollWidth <= box.clientWidth + 1 && box.scrollHeight <= box.clientHeight + 1;
  const amount = event.deltaX || (fits ? event.deltaY : 0);
  if (amount && box.scrollWidth <= box.clientWidth + 1) viewer.goTo(viewer.from_s + clamp(amount / 50, -2, 2));
}, { passive: true });
