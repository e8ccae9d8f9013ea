// Saying where a finding shows: in which leads, waves and measurements.
const focusBoxes = () => [...$("focus-choices").querySelectorAll("input")];

const openFocus = (label) => alone(async () => {
  const { groups, chosen, suggestion } = await call("focus_choices", { label });
  const checkbox = ({ word, text }) => makeChoice("checkbox", "focus", word, text, chosen.includes(word));
  const fieldset = ({ title, choices }) => make("fieldset", "", make("legend", "", title), ...choices.map(checkbox));
  $("focus-title").textContent = `Where does ${label} show?`;
  fill("focus-choices", groups.map(fieldset));
  $("focus-suggest").hidden = !suggestion.length;
  $("focus-suggest").onclick = () => {
    for (const box of focusBoxes()) box.checked = suggestion.includes(box.value);
  };
  $("focus").firstElementChild.onsubmit = () => void applyFocus(label);
  $("focus").showModal();
});

async function applyFocus(label) {
  const words = focusBoxes().filter((box) => box.checked).map((box) => box.value);
  if (!(await mayTeach())) return;
  await alone(async () => {
    say("Measuring every ECG. In a large folder this takes a while…");
    await save("focus", { label, words });
    await advance();
  });
}
