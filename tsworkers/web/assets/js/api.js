// The HTTP API. The token goes in a header and never in a cookie, so no other site can use it.

const TOKEN = "tsworkers-token";

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (secret) => sessionStorage.setItem(TOKEN, secret),
  forget: () => sessionStorage.removeItem(TOKEN),
};

/** `status` is the HTTP status, or 0 if the server did not answer. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** `path` is a list of segments under /v1. */
async function request(method, path, { query = {}, body } = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const response = await fetch(`v1/${path.map(encodeURIComponent).join("/")}?${search}`, {
    method,
    body: JSON.stringify(body),
    cache: "no-store",
    headers: {
      "Content-Type": "application/json",
      ...(token.get() && { Authorization: `Bearer ${encodeURI(token.get())}` }),
    },
  }).catch(() => {
    throw new ApiError(0, "The server does not answer.");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new ApiError(response.status, refusal.message ?? `The server answered ${response.status}.`);
}

export const send = async (method, path, options) => (await request(method, path, options)).json();
export const get = (path, query) => send("GET", path, { query });
export const post = (path, body, query) => send("POST", path, { body, query });
export const getBlob = async (path) => (await request("GET", path)).blob();

// One costly answer, kept until another is asked for or the user does something.
let kept = {};
addEventListener("refresh", () => (kept = {}));

export async function remembered(key, load) {
  if (kept.key === key) return kept.answer;
  const answer = await load();
  kept = { key, answer };
  return answer;
}

export const transformationPath = (report, transformation) => ["workgraphs", report.id, "steps", transformation.name];

/** A plain link could not carry the token. */
export async function download(path, name) {
  const href = URL.createObjectURL(await getBlob(path));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
