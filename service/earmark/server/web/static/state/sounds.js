// Named sounds: the labels that the server gives only if they are asked for.

import { byLabel, labelsOf, resultOf } from "./recording.js";

export const soundsOf = (models) => [...new Set(models.flatMap((model) => Object.keys(model.sound_rules)))];

/** The option `label` for the usual labels and the chosen sounds. Empty if the models have none of those. */
export function labelOption(models, chosen) {
  const sounds = soundsOf(models).filter((sound) => chosen.includes(sound));
  return sounds.length ? [...new Set(models.flatMap(({ labels }) => labels)), ...sounds] : [];
}

/** An archived analysis without the `sounds`, which it holds only where someone has corrected them. */
export function withoutSounds(analysis, sounds) {
  const [result] = analysis.results;
  const totals = Object.fromEntries(Object.entries(result.totals).filter(([label]) => !sounds.includes(label)));
  return { ...analysis, results: [{ ...result, totals, segments: result.segments.filter(({ label }) => label in totals) }] };
}

/** An archived recording that knows the segments of its named sounds, and has a lane for none of them yet. */
export function withStoredSounds(recording, sounds, { model, segments }) {
  const heard = byLabel(segments.filter(({ label }) => sounds.includes(label)));
  return { ...recording, sounds, found: { [model]: Object.assign(heard, recording.found[model]) } };
}

/** The changes that give a lane to those of the names that are an archived recording's sounds. */
export function withLanesFor({ sounds, soundLanes }, names) {
  return { soundLanes: [...new Set([...soundLanes, ...names.filter((name) => sounds.includes(name))])] };
}

/** The changes that add the results of a further analysis of the same file. */
export function withResults({ analysis, found }, further) {
  const results = analysis.results.map((own) => {
    const added = further.find(({ model }) => model === own.model);
    return !added ? own : {
      ...own,
      segments: [...own.segments.filter(({ label }) => !(label in added.totals)), ...added.segments],
      totals: { ...own.totals, ...added.totals },
      scores: { ...own.scores, values: { ...own.scores.values, ...added.scores.values } },
    };
  });
  const lanes = further.map(({ model, segments }) => [model, Object.assign(byLabel([]), found[model], byLabel(segments))]);
  return { analysis: { ...analysis, results }, found: { ...found, ...Object.fromEntries(lanes) } };
}

/** The sounds that may still get a lane. A file must be analysed again for that, and an item cannot be. */
export function addableSounds(recording) {
  const { origin, copy, sounds, rules } = recording;
  const known = origin.kind === "file" && copy ? Object.keys(rules[resultOf(recording).model] ?? {}) : sounds;
  const shown = labelsOf(recording).map((label) => label.toLowerCase());
  return known.filter((sound) => !shown.includes(sound.toLowerCase())).sort();
}
