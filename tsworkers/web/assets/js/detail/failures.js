// A step's failures, grouped by cause.

import { get, transformationPath } from "../api.js";
import { inputCommands } from "../commands.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { within } from "../route.js";
import { fileLink, link, quiet, section } from "../widgets.js";

export async function failures(scene, transformation) {
  const failed = await get([...transformationPath(scene.report, transformation), "failures"]);
  const quarantined = scene.why.holds
    .filter((hold) => hold.member === transformation.name).flatMap((hold) => hold.causes);
  // An empty cause would select every quarantined input.
  const mend = ({ reason }) => reason && inputCommands(scene, transformation, { status: "Problematic", cause: reason });
  return [
    section("Quarantined inputs", null,
      quarantined.map((found) => cause(transformation, found, "input", mend(found))),
      !quarantined.length && quiet("None.")),
    section("Failed parcels", failed.length > 0 && quiet("Among the newest thousand"),
      failed.map((found) => cause(transformation, found, "parcel")),
      !failed.length && quiet("None.")),
  ];
}

const cause = (transformation, { reason, count, lfn, parcel_id, exit_code, log_tail }, noun, controls) =>
  h("div.cause", { "data-key": reason },
    h("header",
      h("p", h("span.badge.red", plural(count, noun)), " ", h("strong", reason || "No reason was given")),
      h("div.controls", controls)),
    h("p.quiet",
      parcel_id && ["For example ", link(`parcel ${parcel_id}`, within({ step: transformation.name, tab: "parcels", parcel: parcel_id }))],
      exit_code !== null && `, exit code ${exit_code}`,
      lfn && [" · ", fileLink(lfn)]),
    log_tail && h("pre", { tabindex: 0 }, log_tail));
