// Rules for the labels and proposals of one picture.

import { between, covered, overlap } from "./geometry.js";

/** @import { Content, Proposals, Region } from "./api.js" */
/** @import { Point } from "./geometry.js" */

const SAME_OBJECT_IOU = 0.3;
const IGNORED_COVER = 0.5; // as in matching.py

/** @param {Region} region @returns {Region} */
export const accepted = (region) => ({ ...region, score: null });

/** @param {Region} region */
export const isProposal = (region) => region.score !== null;

/** Whether a box leaves no room for this proposal. @param {Region} region @param {Region} proposal */
export function displaces(region, proposal) {
  const isInside = region.ignored && covered(proposal.box, region.box) >= IGNORED_COVER;
  return isInside || overlap(region.box, proposal.box) >= SAME_OBJECT_IOU;
}

/** Those that are likely enough to be shown. @param {Proposals} proposals */
export const likely = ({ regions, threshold }) =>
  regions.filter((region) => (region.score ?? 0) >= threshold);

/** Cut to the picture, which may have been replaced by a smaller one.
 * @param {Region[]} regions @param {Point} limit */
export function within(regions, limit) {
  return regions.flatMap((region) => {
    const [x, y, width, height] = region.box;
    const box = between({ x, y }, { x: x + width, y: y + height }, limit);
    if (!box[2] || !box[3]) return [];
    return [`${box}` === `${region.box}` ? region : { ...region, box }];
  });
}

/** Whether the two agree in all but their proposals. @param {Content} a @param {Content} b */
export function sameLabels(a, b) {
  const [one, other] = [a, b].map(({ status, regions }) => {
    const labels = regions.filter((region) => !isProposal(region));
    return `${status} ${labels.map(({ box, label, ignored }) => [box, label, ignored])}`;
  });
  return one === other;
}
