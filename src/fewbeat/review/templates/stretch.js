// What an answer is about: a marked stretch or, without one, the page of a long recording or all of a short one.
const stretch = {
  marked: null,
  begun_s: null, // where "[" was pressed, until "]" is
  isClickedBeat: false,

  // An audit asks about its own stretch, wherever the paper has been scrolled to.
  get isFixed() {
    return Boolean(viewer.item?.audit);
  },

  // Null for a whole record.
  get span() {
    return this.marked ?? (viewer.item.long ? viewer.shown : null);
  },

  get target() {
    return { record: viewer.item.target.record, start_s: null, end_s: null, ...this.span };
  },

  reset(item) {
    Object.assign(this, { marked: null, begun_s: null, isClickedBeat: false });
    if (!item || item.target.start_s === null) return;
    const { start_s, end_s } = item.target;
    const fillsPage = item.long && Math.abs(end_s - start_s - STRIP_MM / viewer.speed) < 0.01;
    if (item.audit || !fillsPage) this.marked = { start_s, end_s };
  },

  leaveIfOutside(page) {
    if (this.isFixed || !this.marked || overlap(this.marked, page)) return;
    this.marked = null;
    this.isClickedBeat = false;
  },

  async choose(span, isClickedBeat = false) {
    Object.assign(this, { marked: span, isClickedBeat });
    await viewer.change({});
    explainSoon();
  },

  // What a bracket would take: the callipers, or else the page.
  atHand() {
    if (!viewer.shown || this.isFixed) return null;
    if (callipers.svg) return callipers.span;
    if (viewer.shown.end_s - viewer.shown.start_s < viewer.item.duration_s) return viewer.shown;
    say("Set the callipers on the stretch first.");
    return null;
  },

  begin() {
    const span = this.atHand();
    if (!span) return;
    this.begun_s = span.start_s;
    return this.choose(span);
  },

  end() {
    const span = this.atHand();
    if (!span) return;
    const start_s = this.begun_s ?? span.start_s;
    if (start_s >= span.end_s) return say(`A stretch must end after its start, ${clock(start_s)}.`, "error");
    this.begun_s = null;
    return this.choose({ start_s, end_s: span.end_s });
  },

  async chooseBeatAt(time_s) {
    if (this.isFixed || !viewer.item.has_beats) return;
    const { span } = await call("beat", { record: viewer.item.target.record, time_s });
    if (!span) return;
    this.begun_s = null;
    await this.choose(span, true);
  },

  clear() {
    callipers.clear();
    if (this.isFixed || (!this.marked && this.begun_s === null)) return;
    this.begun_s = null;
    return this.choose(null);
  },

  // Whether it is still what the queue asked about.
  get isAsAsked() {
    const asked = viewer.item.target;
    if (!this.span || asked.start_s === null) return !this.span;
    return Math.abs(this.span.start_s - asked.start_s) + Math.abs(this.span.end_s - asked.end_s) < 0.02;
  },

  labelsOffThePaper() {
    if (!this.marked) return [];
    const isDrawn = (span) => viewer.strips.some((svg) => viewer.boxOf(svg, span));
    return viewer.labelled.filter((span) => overlap(span, this.marked) && !isDrawn(span));
  },

  describe() {
    const { span } = this;
    const sentences = [];
    if (span) sentences.push(`Your answer is for ${this.words(span)}.`);
    if (this.begun_s !== null) sentences.push(`] ends the stretch begun at ${clock(this.begun_s)}.`);
    $("scope").textContent = sentences.join(" ");
  },

  words({ start_s, end_s }) {
    if (this.isClickedBeat) return `the beat at ${clock((start_s + end_s) / 2)}`;
    const beats = viewer.beats.filter((beat) => start_s <= beat.time_s && beat.time_s <= end_s);
    const isBrief = end_s - start_s < PAPER.brief_s;
    if (isBrief && beats.length === 1) return `the beat at ${clock(beats[0].time_s)}`;
    if (isBrief && beats.length) return `the ${beats.length} beats from ${clock(start_s)}`;
    return `${clock(start_s)} to ${clock(end_s)} (${duration(end_s - start_s)})`;
  },
};
