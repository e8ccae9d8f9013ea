// History: every label and answer that stands, and the classes. Nothing changes until a button is pressed.
const HISTORY_ROWS = 100;

const log = {
  search: latestCall("history"),
  count: HISTORY_ROWS,

  open() {
    say();
    $("log-text").value = "";
    $("log").showModal();
    this.draw(HISTORY_ROWS);
  },

  async draw(count = this.count) {
    this.count = count;
    const reply = await this.search({ text: $("log-text").value, count });
    if (!reply) return;
    const { rows = [], total = 0, note } = reply;
    fill("log-classes", state.classes.map((entry) => this.classRow(entry)));
    fill("log-rows", rows.map((row) => this.labelRow(row)));
    $("log-note").textContent = note ?? `${rows.length.toLocaleString("en")} of ${counted(total, "label")}, newest first`;
    $("log-more").hidden = rows.length === total;
  },

  classRow({ name, kind_text }) {
    return make(
      "p",
      "",
      make("b", "", withDot(name)),
      make("span", "soft", kind_text),
      makeButton(["Rename or merge…"], () => this.rename(name)),
      makeButton(["Change kind…"], () => this.changeKind(name)),
      makeButton(["Delete…"], () => this.delete(name)),
    );
  },

  labelRow({ target, says, source, audit }) {
    const relabel = (kind, labels) => this.change("answer", { answers: [{ ...target, kind, labels }], audit });
    const names = new Set([says, ...classNames()]);
    if (!state.closed) names.add("none");

    const choice = make("select", "", ...[...names].map((name) => new Option(name, name)));
    const apply = makeButton(["Save"], () => relabel("label", [choice.value]));
    apply.disabled = true;
    choice.ariaLabel = "Label";
    choice.onchange = () => (apply.disabled = choice.value === says);

    const open = makeButton(["Open"], () => {
      $("log").close();
      alone(() => visit(target, { audit }));
    });
    const remove = makeButton(["Remove"], () => relabel("clear", []));
    const length = target.start_s === null ? "" : ` for ${duration(target.end_s - target.start_s)}`;
    const cells = [where(target) + length, choice, apply, make("span", "soft", source), open, remove];
    return make("tr", "", ...cells.map((cell) => make("td", "", cell)));
  },

  async change(name, request) {
    const isOnlyNewName = name === "rename" && request.to && !classNamed(request.to);
    if (!request.audit && !isOnlyNewName && !(await mayTeach())) return;
    await alone(async () => {
      await save(name, request);
      if (name === "rename") marks.rename(request.label, request.to);
      await advance();
    });
    await this.draw();
  },

  async undo() {
    await undo();
    await this.draw();
  },

  async rename(label) {
    const to = await askText(`Rename ${label}. The name of another class merges the two.`, { list: "known", value: label });
    if (to && to !== label) await this.change("rename", { label, to });
  },

  async changeKind(label) {
    const current = classNamed(label).kind;
    const kind = await askChoice(`What is ${label} a class of? Its labels are then read in that way.`, PAPER.kinds, current);
    if (kind && kind !== current) await this.change("kind", { label, kind });
  },

  async delete(label) {
    if (await askToGoOn(`Delete ${label}? Its ECGs become unlabelled. Undo brings it back.`)) await this.change("rename", { label });
  },
};

$("log-text").oninput = () => log.draw(HISTORY_ROWS);
