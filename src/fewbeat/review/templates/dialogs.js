// Questions, Find and the history.
const LOG_ROWS = 100;

// The text typed, or null after Cancel. Without `hasInput` there is only OK and Cancel.
function ask(question, { list = "", value = "", hasInput = true } = {}) {
  $("question").textContent = question;
  Object.assign($("reply"), { value, hidden: !hasInput, required: hasInput }).setAttribute("list", list);
  $("ask").showModal();
  $("reply").select();
  return new Promise((resolve) => {
    $("ask").firstElementChild.onsubmit = () => resolve($("reply").value.trim());
    $("ask").onclose = () => $("ask").open || resolve(null);
  });
}

const confirmed = async (question) => (await ask(question, { hasInput: false })) !== null;

// Replies may overtake each other while someone types. Only the last request's is drawn.
function latest(name) {
  let turn = 0;
  return async (asked) => {
    const own = ++turn;
    const reply = await call(name, asked).catch((error) => ({ note: error.message }));
    return own === turn ? reply : null;
  };
}

const finder = {
  search: latest("find"),

  open() {
    $("find-question").textContent = state.searchable ? "Part of a record’s name, a finding, or a rule such as qtc_fridericia_ms > 480" : "Part of a record’s name";
    $("find-text").value = "";
    $("finder").showModal();
    this.draw();
  },

  async draw() {
    const reply = await this.search({ text: $("find-text").value });
    if (!reply) return;
    $("matches").replaceChildren(...(reply.matches ?? []).map((match) =>
      button([make("span", "", match.title), make("small", "end soft", match.detail)], () => this.go(match))));
    $("find-note").textContent = reply.note;
    return reply.matches?.[0];
  },

  go(match) {
    if (match.completion) {
      Object.assign($("find-text"), { value: match.completion }).focus();
      return this.draw();
    }
    $("finder").close();
    return match.record ? alone(() => visit({ record: match.record })) : openQueue({ name: "search", search: match });
  },
};
$("find-text").oninput = () => finder.draw();
$("finder").firstElementChild.onsubmit = async (event) => {
  event.preventDefault();
  const match = await finder.draw();
  if (match) finder.go(match);
};

const log = {
  search: latest("history"),

  open() {
    $("log-text").value = "";
    $("log").showModal();
    this.draw();
  },

  async draw(count = LOG_ROWS) {
    const reply = await this.search({ text: $("log-text").value, count });
    if (!reply) return;
    const { rows = [], total = 0, note } = reply;
    this.count = count;
    $("log-classes").replaceChildren(...classNames().map((name) =>
      make("span", "", named(name), button(["Rename or merge…"], () => this.rename(name)), button(["Delete…"], () => this.delete(name)))));
    $("log-rows").replaceChildren(...rows.map((row) => this.row(row)));
    $("log-note").textContent = note ?? `${thousands(rows.length)} of ${thousands(total)}, newest first`;
    $("log-more").hidden = rows.length === total;
  },

  row({ target, says, source, audit }) {
    const change = (kind, labels) => this.change("answer", { answers: [{ ...target, kind, labels }], audit });
    const names = [...classNames(), ...(state.closed ? [] : ["none"])].filter((name) => name !== says);
    const choice = make("select", "", ...[says, ...names].map((name) => new Option(name, name)));
    Object.assign(choice, { ariaLabel: "Label", onchange: () => change("label", [choice.value]) });
    const open = () => {
      $("log").close();
      alone(() => visit(target, { audit }));
    };
    const cells = [where(target, true), choice, make("span", "soft", source), button(["Open"], open), button(["Remove"], () => change("clear", []))];
    return make("tr", "", ...cells.map((cell) => make("td", "", cell)));
  },

  async change(name, asked) {
    if (asked.audit || (await mayTeach())) await alone(() => save(name, asked).then(advance));
    await this.draw(this.count);
    if ($("status").className === "error") $("log-note").textContent = $("status").textContent;
  },

  async rename(label) {
    const to = await ask(`Rename ${label}. The name of another class merges the two.`, { list: "known", value: label });
    if (to && to !== label) await this.change("rename", { label, to });
  },

  async delete(label) {
    if (await confirmed(`Delete ${label}? Its ECGs become unlabelled. Undo brings it back.`)) await this.change("rename", { label });
  },
};
$("log-text").oninput = () => log.draw();
