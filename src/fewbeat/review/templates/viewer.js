// One ECG on paper. The server draws it; this keeps how it is shown, and writes the labels over it.
const ZOOMS = [0.5, 0.75, 1, 1.5, 2, 3, 4];
const STRIP_MM = 250;

// A brief stretch stands in the middle of the paper.
function firstSecond({ start_s, end_s }, speed) {
  if (start_s === null) return 0;
  return Math.min(start_s, (start_s + end_s - STRIP_MM / speed) / 2);
}

const viewer = {
  layout: "3x4",
  speed: 25,
  gain: 10,
  waves: false,
  zoom: 1,
  item: null,
  from_s: 0,
  shown: null, // the start_s and end_s of the page, without the strips that only show what follows
  beats: [], // on the paper
  labelled: [], // the stretches of this record
  opinion: [], // the model's, of what an answer would be about
  turn: 0,

  get isDrawing() {
    return $("paper").ariaBusy === "true";
  },

  set isDrawing(isDrawing) {
    $("paper").ariaBusy = isDrawing;
  },

  get strips() {
    return [...$("paper").querySelectorAll("svg")];
  },

  async show(item) {
    Object.assign(this, { item, shown: null, opinion: [] });
    callipers.clear();
    stretch.reset(item);
    if (item) {
      this.from_s = firstSecond(item.target, this.speed);
      await this.redraw();
    } else {
      this.turn++; // a drawing under way is no longer wanted
      this.isDrawing = false;
      $("record").textContent = "";
      $("beside").hidden = true;
    }
    for (const id of ["paper", "nearest"]) $(id).scrollTo(0, 0);
  },

  // After an answer on a clicked beat: its neighbours may want one too.
  async stay() {
    stretch.reset(this.item);
    stretch.leaveIfOutside(this.shown);
    await this.redraw();
    startLooking();
  },

  async redraw() {
    const turn = ++this.turn;
    const { item, layout, speed, gain, waves } = this;
    const { nearest } = item;
    const draw = (request) => call("paper", { ...request, layout, speed, gain, waves }).catch((error) => ({ error }));
    this.isDrawing = true;
    this.drawSettings();
    const [page, examplePage] = await Promise.all([
      draw({ record: item.target.record, from_s: this.from_s, ...stretch.marked, opinion: !item.audit }),
      nearest && draw({ ...nearest.target, from_s: firstSecond(nearest.target, speed) }),
    ]);
    if (turn !== this.turn) return;

    this.isDrawing = false;
    this.shown = page.error ? null : { start_s: page.start_s, end_s: page.end_s };
    this.from_s = page.start_s ?? 0;
    this.opinion = page.opinion ?? [];
    this.beats = page.beats ?? [];
    this.labelled = page.labelled ?? [];
    this.put($("paper"), page);
    this.put($("nearest"), examplePage);
    this.strips.forEach((svg) => this.annotate(svg));
    callipers.carryOver();
    $("beat-hint").hidden = !this.beats.length || Boolean(item.audit);
    $("intervals").textContent = page.intervals ?? "";
    this.drawCaption(page.says);
    stretch.describe();
    drawScroller();
    drawAnswerButtons();
  },

  put(box, page) {
    if (!page || page.error) return box.replaceChildren(make("p", "", page?.error.message));
    box.innerHTML = page.strips.map((strip) => strip.svg).join("");
    page.strips.forEach((strip, index) => {
      const svg = box.children[index];
      svg.dataset.start = strip.start_s;
      svg.style.setProperty("--mm", svg.viewBox.baseVal.width);
      svg.classList.toggle("context", strip.start_s >= page.end_s);
    });
    // A page fills the width, or less if its rhythm strip would be out of sight. Faster paper runs past it.
    const { width, height } = box.firstChild.viewBox.baseVal;
    const isFast = width > 320;
    box.style.setProperty("--page", Math.max(210, isFast ? width / 2 + 5 : width));
    box.style.setProperty("--tall", this.isCart && this.gain <= 10 ? height : 1);
  },

  get isCart() {
    return this.layout === "3x4" && this.item.has_cart_layout;
  },

  millimetresAt(svg, seconds) {
    return PAPER.left_mm + (seconds - svg.dataset.start) * this.speed;
  },

  secondsAt(svg, millimetres) {
    return Number(svg.dataset.start) + Math.max(0, millimetres - PAPER.left_mm) / this.speed;
  },

  // The part of a strip that a stretch covers, or null.
  boxOf(svg, { start_s, end_s }) {
    const paper = svg.viewBox.baseVal;
    const [left, right] = [start_s, end_s].map((seconds) => clamp(this.millimetresAt(svg, seconds), PAPER.left_mm, paper.width));
    return right - left > 0.1 ? { x: left, width: right - left, y: 0.4, height: paper.height - 0.8 } : null;
  },

  // What is labelled, the beats that the model finds, and a frame round what an answer would be about.
  annotate(svg) {
    for (const span of this.labelled) {
      const box = this.boxOf(svg, span);
      if (!box) continue;
      const fill = colourOf(span.label);
      svg.append(makeShape("rect", { class: "saved", ...box, fill, opacity: 0.13 }));
      svg.append(makeShape("text", { x: box.x + 0.5, y: 3.5, fill, "font-weight": "bold" }, span.label));
    }
    for (const beat of this.beats.filter((beat) => beat.found && this.boxOf(svg, beat))) {
      const cx = this.millimetresAt(svg, beat.time_s);
      svg.append(makeShape("circle", { class: "found", cx, cy: 6, r: 1, fill: colourOf(beat.found) }));
    }
    const scope = stretch.span && this.boxOf(svg, stretch.span);
    if (scope) {
      svg.append(makeShape("rect", { class: "scope", ...scope }));
      svg.classList.remove("context");
    }
  },

  showsScope() {
    if (!stretch.span) return true;
    const visible = $("paper").getBoundingClientRect();
    return [...$("paper").querySelectorAll(".scope")].some((frame) => {
      const { left, right, top, bottom } = frame.getBoundingClientRect();
      return left < visible.right && right > visible.left && top < visible.bottom && bottom > visible.top;
    });
  },

  scrollToScope() {
    if (!this.showsScope()) $("paper").querySelector(".scope")?.scrollIntoView({ block: "nearest", inline: "center" });
  },

  async goToScope() {
    this.from_s = firstSecond(stretch.span, this.speed);
    await this.redraw();
    this.scrollToScope();
  },

  drawCaption(says) {
    const { item } = this;
    const flag = (text) => make("span", "flag", text);
    $("record").textContent = item.target.record;
    fill("facts", [
      make("span", "soft", `${duration(item.duration_s)} at ${Math.round(item.fs)} Hz`),
      item.detail && make("b", "", item.detail),
      says && flag(`labelled ${says}`),
      !says && !item.long && item.example_patient && flag("an example’s patient"),
      item.quality !== "ok" && flag(item.quality),
    ]);
    const opinions = this.opinion.map(([name, probability]) => withDot(name, " ", make("b", "", probability)));
    fill("opinion", [opinions.length && make("span", "soft", "Model"), ...opinions]);
    $("beside").hidden = !item.nearest;
    if (item.nearest) {
      fill("nearest-label", item.nearest.labels.map((name) => make("b", "", withDot(name))));
      $("nearest-record").textContent = where(item.nearest.target);
    }
  },

  drawSettings() {
    setText("layout", this.layout === "3x4" ? "Layout: 3×4" : "Layout: rows");
    setText("speed", `Speed: ${this.speed} mm/s`);
    setText("gain", `Gain: ${this.gain} mm/mV`);
    setPressed("waves", this.waves);
    setShown({ layout: this.item.has_cart_layout, "wave-legend": this.waves });
    document.body.style.setProperty("--zoom", this.zoom);
  },

  async change(settings) {
    if (!("waves" in settings)) callipers.clear();
    Object.assign(this, settings);
    if (stretch.marked && "speed" in settings) await this.goToScope();
    else await this.redraw();
  },

  zoomBy(steps) {
    this.zoom = ZOOMS[clamp(ZOOMS.indexOf(this.zoom) + steps, 0, ZOOMS.length - 1)];
    this.drawSettings();
    this.scrollToScope();
  },

  async goTo(seconds) {
    if (!this.shown) return;
    const page_s = this.shown.end_s - this.shown.start_s;
    const from_s = clamp(seconds, 0, this.item.duration_s - page_s);
    if (Math.abs(from_s - this.from_s) < 0.01) return;
    stretch.leaveIfOutside({ start_s: from_s, end_s: from_s + page_s });
    await this.change({ from_s });
    explainSoon();
  },

  // Across zoomed paper first, and then through the recording.
  scroll(right, down) {
    const before = $("paper").scrollLeft;
    $("paper").scrollBy(80 * right, 80 * down);
    if (right && $("paper").scrollLeft === before) this.goTo(this.from_s + 2 * right);
  },

  turnPage(pages) {
    if (this.shown) this.goTo(this.from_s + pages * (this.shown.end_s - this.shown.start_s));
  },
};
