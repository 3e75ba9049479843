// Writes a comparison or a variable's name, chosen from lists, into the text box of a condition or formula.

const EQUAL = [["==", "is"], ["!=", "is not"]];
const ORDER = [[">=", "is at least"], ["<=", "is at most"], [">", "is above"], ["<", "is below"]];
const PRESENCE = [["answered", "has a value"], ["not answered", "has no value"]];

function offer(select, choices) {
  select.replaceChildren(...choices.map(([value, text]) => new Option(text, value)));
}

function setUpCondition(builder) {
  const box = document.getElementById(builder.dataset.for);
  const variables = JSON.parse(builder.querySelector("script").textContent);
  const [join, variable, comparison, answer, value] = builder.querySelectorAll("[data-part]");
  const chosen = () => variables[variable.value];
  const hasLevels = ({ type }) => type === "category" || type === "ordinal";
  const testsPresence = () => comparison.value.endsWith("answered");
  if (!variables.length) return builder.remove();

  function showVariable() {
    const current = chosen();
    offer(comparison, [...(hasLevels(current) ? [] : ORDER), ...EQUAL, ...(current.type === "ordinal" ? ORDER : []), ...PRESENCE]);
    const alike = variables.filter((other) => other !== current && !hasLevels(other) && (other.type === "date") === (current.type === "date"));
    const typed = ["", current.type === "date" ? "this date:" : "this number:"];
    offer(answer, hasLevels(current) ? current.answers : [typed, ...alike.map((other) => [other.written, other.name])]);
    value.type = current.type === "date" ? "date" : "text";
    value.value = "";
  }

  function showParts() {
    join.hidden = !box.value.trim();
    answer.hidden = testsPresence();
    value.hidden = testsPresence() || answer.value !== "";
  }

  function add() {
    if (!value.hidden && !value.value.trim()) return value.focus();
    const { written, type } = chosen();
    const other = answer.value || (type === "date" ? `'${value.value}'` : value.value.trim());
    const test = testsPresence() ? `${comparison.value}(${written})` : `${written} ${comparison.value} ${other}`;
    const before = join.value === "and" && / or /.test(box.value) ? `(${box.value.trim()})` : box.value.trim();
    box.value = before ? `${before} ${join.value} ${test}` : test;
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }

  offer(variable, variables.map(({ name }, index) => [index, name]));
  variable.addEventListener("change", showVariable);
  builder.addEventListener("change", showParts);
  box.addEventListener("input", showParts);
  builder.querySelector("button").addEventListener("click", add);
  value.addEventListener("keydown", (event) => event.key === "Enter" && (event.preventDefault(), add()));
  showVariable();
  showParts();
}

function setUpFormula(builder) {
  const box = document.getElementById(builder.dataset.for);
  builder.querySelector("button").addEventListener("click", () => {
    box.setRangeText(builder.querySelector("select").value, box.selectionStart, box.selectionEnd, "end");
    box.dispatchEvent(new Event("input", { bubbles: true }));
    box.focus();
  });
}

document.querySelectorAll(".builder:has([data-part])").forEach(setUpCondition);
document.querySelectorAll(".builder:has([data-insert])").forEach(setUpFormula);
