// Boxes that tick a whole group of suggestions, and a count of what saving will do.

const form = document.getElementById("suggestions");
const boxesUnder = (all) => [...all.closest("[data-ticks]").querySelectorAll("[name=chosen]")];

function summarise() {
  for (const all of form.querySelectorAll("[data-tick-all]")) {
    const boxes = boxesUnder(all);
    all.checked = boxes.every((box) => box.checked);
    all.indeterminate = !all.checked && boxes.some((box) => box.checked);
  }
  const sent = new FormData(form);
  const [shown, ticked] = [sent.getAll("shown"), new Set(sent.getAll("chosen"))];
  const refused = shown.filter((key) => !ticked.has(key)).length;
  const rest = refused ? ` The other ${refused.toLocaleString("en")} will be turned down, which you can undo here.` : "";
  document.getElementById("tally").textContent = `${ticked.size.toLocaleString("en")} ticked.${rest}`;
  // A skip rule that a few records break comes unticked, but is usually right.
  const doubted = form.querySelectorAll("section [data-kind=skip]:not(:checked, [checked])").length;
  const warning = `${doubted === 1 ? "One skip rule is" : `${doubted} skip rules are`} not ticked, because some records break the rule. Without a rule, a run fills the question in for everyone. Go on?`;
  form.querySelector(".save-bar button").dataset.confirm = doubted ? warning : "";
  form.querySelector(".save-bar").hidden = !shown.length && !ticked.size;
}

form.addEventListener("change", ({ target }) => {
  if (target.matches("[data-tick-all]")) boxesUnder(target).forEach((box) => (box.checked = target.checked));
  summarise();
});
summarise();
