// Two points on one strip, in millimetres of its paper. Fainter legs march the interval out on both sides.
const callipers = {
  svg: null,

  place(svg, from, to) {
    if (svg !== this.svg) this.clear();
    Object.assign(this, { svg, from, to });
    this.draw();
  },

  toggle() {
    const svg = $("paper").querySelector("svg");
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

  // One point by 10 ms or 0.05 mV, or both by a small square.
  nudge(right, down, both) {
    const [dx, dy] = both ? [right, down] : [(right * viewer.speed) / 100, (down * viewer.gain) / 20];
    for (const point of both ? [this.from, this.to] : [this.to]) Object.assign(point, { x: point.x + dx, y: point.y + dy });
    this.draw();
  },

  get seconds() {
    const at = ({ x }) => Number(this.svg.dataset.start) + Math.max(0, x - PAPER.left_mm) / viewer.speed;
    return this.svg && [at(this.from), at(this.to)].sort((a, b) => a - b);
  },

  draw() {
    const { svg, from, to } = this;
    const { width, height } = svg.viewBox.baseVal;
    const gap = Math.abs(to.x - from.x);
    const ms = Math.round((1000 * gap) / viewer.speed);
    const mv = (from.y - to.y) / viewer.gain;
    let marched = "";
    for (let x = from.x % gap; ms >= 150 && x < width; x += gap) marched += `M${x} ${from.y - 4}v8`;
    const group = shape("g", { class: "callipers", fill: "none", stroke: "#0b5cad", "stroke-width": 0.3 });
    group.append(
      shape("path", { d: marched, opacity: 0.55 }),
      shape("path", { d: `M${from.x} 0V${height}M${to.x} 0V${height}M${from.x} ${from.y}H${to.x}M${to.x - 2} ${to.y}h4` }),
    );
    svg.querySelector(".callipers")?.remove();
    svg.append(group);
    const parts = [`${ms} ms`, ms >= 150 && `${Math.round(60000 / ms)} bpm`, Math.abs(mv) >= 0.02 && `${mv.toFixed(2)} mV`];
    $("measure").textContent = parts.filter(Boolean).join(" · ");
    setPressed("callipers", true);
  },
};

$("paper").addEventListener("pointerdown", (down) => {
  const svg = down.target.closest("svg");
  if (!svg || down.button) return;
  const at = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    return { x, y };
  };
  const from = at(down);
  callipers.clear();
  svg.setPointerCapture(down.pointerId);
  svg.onpointermove = (move) => callipers.place(svg, from, at(move));
  svg.onlostpointercapture = () => (svg.onpointermove = null);
});
