// Two legs on one strip, in millimetres of its paper. Fainter legs march the interval out on both sides.
const GRIP_MM = 2; // how near to a leg a drag takes hold of it
const LEAST_DRAG_PX = 4; // a shorter one is a click
const SHORTEST_CYCLE_MS = 150;

const callipers = {
  svg: null,
  from: null,
  to: null,

  get span() {
    const times = [this.from, this.to].map((leg) => Math.min(viewer.secondsAt(this.svg, leg.x), viewer.item.duration_s));
    return { start_s: Math.min(...times), end_s: Math.max(...times) };
  },

  place(svg, from, to) {
    if (svg !== this.svg) this.clear();
    Object.assign(this, { svg, from, to });
    this.draw();
  },

  toggle() {
    const [svg] = viewer.strips;
    if (this.svg || !svg) return this.clear();
    const y = svg.viewBox.baseVal.height - 15;
    const x = PAPER.left_mm + 2 * viewer.speed;
    this.place(svg, { x, y }, { x: x + viewer.speed, y });
  },

  clear() {
    this.svg?.querySelector(".callipers")?.remove();
    this.svg = null;
    $("measure").textContent = "";
    setPressed("callipers", false);
  },

  // On to the new drawing of the same strip.
  carryOver() {
    const svg = viewer.strips.find((strip) => strip.dataset.start === this.svg?.dataset.start);
    if (svg) this.place(svg, this.from, this.to);
    else this.clear();
  },

  // One leg by 10 ms or 0.05 mV, or both by a small square.
  nudge(right, down, movesBoth) {
    const legs = movesBoth ? [this.from, this.to] : [this.to];
    for (const leg of legs) {
      leg.x += movesBoth ? right : right * 0.01 * viewer.speed;
      leg.y += movesBoth ? down : down * 0.05 * viewer.gain;
    }
    this.draw();
  },

  // The legs that a drag from a point would move: one by itself, both by the bar between them, or neither.
  legsAt(svg, point) {
    if (svg !== this.svg) return [];
    const distance = (leg) => Math.abs(leg.x - point.x);
    const nearer = distance(this.from) < distance(this.to) ? this.from : this.to;
    if (distance(nearer) <= GRIP_MM) return [nearer];
    const isBetween = (point.x - this.from.x) * (point.x - this.to.x) < 0;
    return isBetween && Math.abs(point.y - this.from.y) <= GRIP_MM ? [this.from, this.to] : [];
  },

  draw() {
    const { svg, from, to } = this;
    const { width, height } = svg.viewBox.baseVal;
    const gap = Math.abs(to.x - from.x);
    const ms = Math.round((1000 * gap) / viewer.speed);
    const mv = (from.y - to.y) / viewer.gain;
    const isCycle = ms >= SHORTEST_CYCLE_MS;

    let marched = "";
    for (let x = from.x % gap; isCycle && x < width; x += gap) marched += `M${x} ${from.y - 4}v8`;
    const legs = `M${from.x} 0V${height}M${to.x} 0V${height}`;
    const group = makeShape("g", { class: "callipers" });
    group.append(
      makeShape("path", { d: marched, opacity: 0.55 }),
      makeShape("path", { d: `${legs}M${from.x} ${from.y}H${to.x}M${to.x - 2} ${to.y}h4` }),
      makeShape("path", { d: legs, class: "grip", "stroke-width": 2 * GRIP_MM }),
    );
    svg.querySelector(".callipers")?.remove();
    svg.append(group);

    const readings = [`${ms} ms`];
    if (isCycle) readings.push(`${Math.round(60000 / ms)} bpm`);
    if (Math.abs(mv) >= 0.02) readings.push(`${mv.toFixed(2)} mV`);
    $("measure").textContent = readings.join(" · ");
    setPressed("callipers", true);
  },
};

function pointOn(svg, event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  return { x, y };
}

// A drag sets or moves the callipers. A click puts them away or, if there are none, chooses a beat.
$("paper").addEventListener("pointerdown", (press) => {
  const svg = press.target.closest("svg");
  if (!svg || press.button || isBusy) return;
  const origin = pointOn(svg, press);
  const held = callipers.legsAt(svg, origin).map((leg) => ({ leg, dx: leg.x - origin.x, dy: leg.y - origin.y }));
  let isDrag = false;

  svg.setPointerCapture(press.pointerId);
  svg.onpointermove = (move) => {
    isDrag ||= Math.hypot(move.clientX - press.clientX, move.clientY - press.clientY) >= LEAST_DRAG_PX;
    if (!isDrag) return;
    const point = pointOn(svg, move);
    if (!held.length) return callipers.place(svg, origin, point);
    for (const { leg, dx, dy } of held) Object.assign(leg, { x: point.x + dx, y: point.y + dy });
    callipers.draw();
  };
  svg.onpointerup = () => {
    if (isDrag || held.length) return;
    if (callipers.svg) callipers.clear();
    else alone(() => stretch.chooseBeatAt(viewer.secondsAt(svg, origin.x)));
  };
  svg.onlostpointercapture = () => Object.assign(svg, { onpointermove: null, onpointerup: null });
});
