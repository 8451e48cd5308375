// Requests to the server. A refusal is thrown with the server's own line.

export class ServerLost extends Error {}

async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => null);
  if (response?.status === 403) {
    throw new ServerLost("The server was started anew. Every earlier change is saved: open the address that it printed.");
  }
  if (!response) {
    throw new ServerLost("The server has stopped. Every earlier change is saved: run the command again to go on.");
  }
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export const video = await request("video");

// Each request names the page's video, so that a tab never corrects another one of a batch.
const address = (name, query) => `${name}?${new URLSearchParams({ ...query, video: video.number })}`;

export const get = (name, query) => request(address(name, query));
export const post = (name, body = {}) => request(address(name), { method: "POST", body: JSON.stringify(body) });
