// An API key as it is pasted.

/** The key without the header that it may have been copied with. Null if no header could carry it. */
export function keyIn(pasted) {
  const key = pasted.trim().replace(/^(authorization|x-api-key)\s*:\s*/i, "").replace(/^bearer\s+/i, "");
  return /^[!-~]+$/.test(key) ? key : null;
}
