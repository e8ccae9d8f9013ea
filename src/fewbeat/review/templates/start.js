// Another tab, or an edit of the labels file, may have changed things meanwhile.
addEventListener("focus", () => state && refresh());

alone(async () => {
  setState(await call("state"));
  await advance();
});
