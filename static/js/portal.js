// Small behaviours that any page can ask for through data attributes.

function toast(text) {
  const box = document.getElementById("toast");
  box.textContent = text;
  box.hidden = !text;
}
document.addEventListener("htmx:responseError", ({ detail: { xhr } }) =>
  toast(xhr.status === 409 ? xhr.responseText : "That did not go through. Reload the page and try again."),
);
document.addEventListener("htmx:sendError", () => toast("The portal cannot be reached. Check your connection."));
document.addEventListener("htmx:afterRequest", ({ detail }) => detail.successful && toast(""));

// data-confirm asks first. A form that is on its way cannot be sent twice.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post") return;
  const question = event.submitter?.dataset.confirm;
  if (form.classList.contains("sending") || (question && !confirm(question))) return event.preventDefault();
  if ("download" in form.dataset) return;
  form.classList.add("sending");
  event.submitter?.classList.add("busy");
});
const allowSending = () => document.querySelectorAll(".sending, .busy").forEach((each) => each.classList.remove("sending", "busy"));
addEventListener("pageshow", allowSending);

// data-unsaved asks before the page is left with changes to that form.
document.addEventListener("input", ({ target }) => target.name && target.form?.matches("[data-unsaved]") && target.form.classList.add("edited"));
addEventListener("beforeunload", (event) => {
  if (!document.querySelector(".edited:not(.sending)")) return;
  event.preventDefault();
  allowSending();
});

// data-when="model=linear,logistic" shows an element only while that field has one of those values.
function showWhatApplies(form) {
  const values = new FormData(form);
  for (const element of form.querySelectorAll("[data-when]")) {
    const [name, wanted] = element.dataset.when.split("=");
    element.hidden = !wanted.split(",").includes(values.get(name));
  }
}

function summarisePicker(picker) {
  const chosen = [...picker.querySelectorAll(":checked")].map((box) => box.value);
  const output = picker.querySelector("output");
  if (output) output.textContent = chosen.length ? `${chosen.length} chosen: ${chosen.join(", ")}` : "None chosen";
}

// A long list is one stop for the Tab key, and the arrows move within it.
const choicesOf = (picker) => [...picker.querySelectorAll(".picker-choices label:not([hidden]) input")];
function stopAt(picker, stop = choicesOf(picker)[0]) {
  for (const box of picker.querySelectorAll(".picker-choices input")) box.tabIndex = box === stop ? 0 : -1;
}
document.querySelectorAll(".picker:has(.picker-bar)").forEach((picker) => stopAt(picker));
document.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
  if (!step || !event.target.matches(".picker-bar + .picker-choices input")) return;
  event.preventDefault();
  const choices = choicesOf(event.target.closest(".picker"));
  choices[choices.indexOf(event.target) + step]?.focus();
});
document.addEventListener("focusin", ({ target }) => target.matches(".picker-bar + .picker-choices input") && stopAt(target.closest(".picker"), target));

function refresh() {
  document.querySelectorAll("form:has([data-when])").forEach(showWhatApplies);
  document.querySelectorAll(".picker").forEach(summarisePicker);
}
document.addEventListener("change", refresh);
document.addEventListener("htmx:afterSettle", refresh);
refresh();

document.addEventListener("input", ({ target }) => {
  if (!target.matches(".picker-bar input")) return;
  const wanted = target.value.trim().toLowerCase();
  for (const choice of target.closest(".picker").querySelectorAll(".picker-choices label")) {
    choice.hidden = !choice.textContent.toLowerCase().includes(wanted);
  }
  stopAt(target.closest(".picker"));
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches(".picker-bar input")) event.preventDefault();
});

for (const time of document.querySelectorAll("time[datetime]")) {
  time.textContent = new Date(time.dateTime).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
}
