// Sends edits one batch at a time, in order, and keeps trying while the portal cannot be reached.

const RETRY_MS = 3000;

export function autosave({ url, token, onState, onStatus, onRefusal }) {
  const waiting = [];
  let busy = false;

  async function exchange(changes) {
    const headers = { "X-CSRFToken": token, "HX-Request": "true", "Content-Type": "application/json" };
    const response = await fetch(url, changes ? { method: "POST", headers, body: JSON.stringify({ changes }) } : { headers });
    if (response.status === 409) return onRefusal(await response.text());
    if (!response.ok || !response.headers.get("Content-Type").includes("json")) throw new Error("not saved");
    return response.json();
  }

  async function work() {
    if (busy) return;
    busy = true;
    const batch = waiting[0];
    try {
      const state = (await exchange(batch)) ?? (await exchange());
      if (batch) waiting.shift();
      onState(state, waiting.flat());
      if (batch && !waiting.length) onStatus("saved");
    } catch {
      if (batch) {
        onStatus("failed");
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
      }
    }
    busy = false;
    if (waiting.length) work();
  }

  addEventListener("beforeunload", (event) => waiting.length && event.preventDefault());
  // Coming back to the page shows what other stewards have done meanwhile.
  addEventListener("focus", work);
  // A link waits for the last edits to be saved.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    if (!link || !waiting.length) return;
    event.preventDefault();
    const timer = setInterval(() => waiting.length || (clearInterval(timer), link.click()), 50);
  });

  return (changes) => {
    waiting.push(changes);
    onStatus("saving");
    work();
  };
}
