// Calls the platform. A key is kept for the life of the tab and sent as a header, so no other site can make use of it.

export class ApiError extends Error {
  constructor(status, error) {
    super(error?.message ?? `The platform answered with HTTP ${status}.`);
    this.status = status;
    this.fields = error?.fields ?? [];
  }
}

export function setKey(key) {
  if (key) sessionStorage.setItem("key", key);
  else sessionStorage.removeItem("key");
}

async function call(path, options) {
  const key = sessionStorage.getItem("key");
  const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers });
  const body = await response.json().catch(() => null);
  if (!response.ok || body === null) throw new ApiError(response.status, body?.error);
  return body;
}

export const get = (path) => call(path, {});

/** A string is sent as it is. */
export function post(path, body = {}) {
  const text = typeof body === "string" ? body : JSON.stringify(body);
  return call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: text });
}

export const releasePath = (id) => `api/releases/${encodeURIComponent(id)}`;

export const isServing = (release) => release.status === "deployed" || release.status === "protected";

/** Runs `refresh` now, and then again and again until `signal` aborts. Only the first run's error is thrown. */
export async function poll(signal, seconds, refresh) {
  await refresh();
  const again = async () => {
    if (signal.aborted) return;
    if (!document.hidden) {
      const banner = document.getElementById("offline");
      try {
        await refresh();
        banner.hidden = true;
      } catch (error) {
        banner.hidden = false;
        if (error.status === 401) window.dispatchEvent(new Event("hashchange"));
      }
    }
    setTimeout(again, seconds * 1000);
  };
  setTimeout(again, seconds * 1000);
}
