// Find: a record by its name, or many by a finding or a rule.
const finder = {
  search: latestCall("find"),

  open() {
    $("find-question").textContent = state.find_hint;
    $("find-text").value = "";
    $("finder").showModal();
    this.draw();
  },

  // Gives the best match.
  async draw() {
    const text = $("find-text").value;
    if (/[<>=]\s*\S/.test(text)) $("find-note").textContent = "Searching. The first rule on a measurement may have to measure every strip…";
    const reply = await this.search({ text });
    if (!reply) return;
    const { matches = [], note } = reply;
    const row = (match) => makeButton([make("span", "", match.title), make("small", "end soft", match.detail)], () => this.go(match));
    fill("matches", matches.map(row));
    $("find-note").textContent = note;
    return matches[0];
  },

  go(match) {
    if (match.completion) {
      $("find-text").value = match.completion;
      $("find-text").focus();
      return this.draw();
    }
    $("finder").close();
    if (match.record) return alone(() => visit({ record: match.record }));
    return openQueue({ name: "search", search: match });
  },
};

$("find-text").oninput = () => finder.draw();
$("finder").firstElementChild.onsubmit = async (event) => {
  event.preventDefault();
  const match = await finder.draw();
  if (match) finder.go(match);
};
