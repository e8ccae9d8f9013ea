// Questions to the person. Each gives null after Cancel.
function openQuestion(question, readReply) {
  $("question").textContent = question;
  $("ask").showModal();
  return new Promise((resolve) => {
    $("ask").firstElementChild.onsubmit = () => resolve(readReply());
    $("ask").onclose = () => $("ask").open || resolve(null); // the close of an earlier question may come late
  });
}

function setReplyField(isShown, value = "", list = "") {
  Object.assign($("reply"), { value, hidden: !isShown, required: isShown });
  $("reply").setAttribute("list", list);
  fill("options", []);
}

function askText(question, { value, list } = {}) {
  setReplyField(true, value, list);
  const reply = openQuestion(question, () => $("reply").value.trim());
  $("reply").select();
  return reply;
}

function askChoice(question, textByValue, current) {
  setReplyField(false);
  const options = Object.entries(textByValue);
  fill("options", options.map(([value, text]) => makeChoice("radio", "option", value, text, value === current)));
  return openQuestion(question, () => $("options").querySelector(":checked").value);
}

function askToGoOn(question) {
  setReplyField(false);
  return openQuestion(question, () => true);
}

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.querySelector(".close").onclick = () => dialog.close();
}
