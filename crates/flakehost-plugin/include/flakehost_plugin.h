/* The flakehost plugin ABI, version 1.
 *
 * A plugin is a shared library that exports one function. Requests and replies are JSON in UTF-8; a log or a
 * failure's message, which can be large, travels beside the request by pointer.
 *
 * Within version 1, things are only added. So:
 *   - ignore a field that you do not know; the host does the same, and ignores a hook that it does not know;
 *   - answer FLAKEHOST_UNKNOWN to a method that you do not know;
 *   - never ignore a want of `drive`: refuse the request.
 *
 * Fields marked ? may be left out of a reply. The Rust SDK's rustdoc says what each field means.
 *
 * method        request, and text                           reply
 * ------------  ------------------------------------------  -----------------------------------------------------------
 * info          null                                        {"name", "version", "about"?, "hooks": [HOOK], "priority"?,
 *                                                            "role"?: "harness"|"fallback", "markers"?, "reads"?,
 *                                                            "variables"?, "reporting_flags"?, "id_pattern"?,
 *                                                            "framing"?: the SDK's Framing}
 * configure     the plugin's table in .flake.toml           null, or FLAKEHOST_REFUSED
 * detect        INPUT; the log or report                    CONFIDENCE
 * parse         INPUT; the log or report                    {"tests": [TEST], "ending": ENDING, "errors"?, "warnings"?,
 *                                                            "totals"?: {"passed", "failed", "skipped"}, "started"?,
 *                                                            "owned"?: [{"start", "end"}], "deselected"?,
 *                                                            "cached"?: bool, "ordering"?: {KEY: VALUE}}
 * classify      {"subject": "test"|"job", "annotations"};   null, or {"category", "evidence", "confidence": 0 to 1,
 *               the message or the job's output                       "hint"?}
 * recognize     COMMAND                                     CONFIDENCE
 * drive         {"command": COMMAND, "wants": [WANT],       {"argv", "env"?: [{"name", "mode": MODE, "value"}],
 *                "keep_going", "no_retries", "scratch",      "files"?: {NAME: TEXT}, "reports"?: [GLOB],
 *                "no_thresholds", "gating", "for_people",    "goes_on"?: bool, "isolation"?: ISOLATION,
 *                "project": PROJECT}                         "failure_exit"?: FAILURE, "order_not_kept"?: string},
 *                                                           or FLAKEHOST_REFUSED
 * skip-snippet  [ID]                                        null, or {"file", "text", "note"?}
 * suggest       PROJECT                                     null, or {"command", "confidence": CONFIDENCE}
 * reach         the SDK's reach::Question                   its reach::Answer, or FLAKEHOST_REFUSED
 * launch        {"command": COMMAND, "project": PROJECT}    {"starts"?: STARTS, "transparent"?: bool,
 *                                                            "neutral"?: [INDEX], "env"?: as for drive}
 * inner-exit    {"launchers": [COMMAND], "code"};           null, {"code": N} or {"signal": N}
 *               the last lines of the output
 * replayed      INPUT; the log                              true or false
 * tasks         the SDK's launch::TaskLog; the log          its launch::Tasks
 * relocate      the SDK's relocate::Question                its relocate::Answer, or FLAKEHOST_REFUSED
 *
 * HOOK        "parse" (detect, parse), "classify", "drive" (recognize, drive), "skip-snippet", "suggest", "reach",
 *             "launch" (launch, inner-exit, replayed, tasks), "relocate"
 * INPUT       {"format": "log"|"xml"|"json", "dir": string|null, "annotations": [string], "succeeded": bool|null}
 * CONFIDENCE  "no", "maybe", "sure"
 * TEST        {"id", "name"?, "file"?, "attempts": [{"outcome": OUTCOME, "message"?, "duration_ms"?}],
 *             "group"?, "cached"?: bool}, with at least one attempt
 * OUTCOME     "passed", "failed", "errored", "timed-out", "crashed", "skipped"
 * ENDING      "finished", "stopped-early", "cut-off"
 * COMMAND     {"argv": [string], "sealed": bool}
 * WANT        {"only": [ID]}, {"sequence": [ID]}, "reversed", {"shuffled": N}, {"repeat": N}, {"hash-seed": N},
 *             {"random-seed": N}, {"workers": N}, "list", {"except": [ID]}, {"units": [string]},
 *             {"same-order": {"tests": [ID], "ordering": {KEY: VALUE}}},
 *             {"pauses": {"trace": bool, "at": [{"site": SITE, "micros": N, "times": N}], "scatter": N or null}},
 *             {"leaks": {"test": ID, "attempt": N, "put_back": [string]}}
 * SITE        {"thread", "file", "line": N, "wake": bool}
 * ISOLATION   "command", "test", "file", {"group": WORD}
 * FAILURE     "unknown", {"codes": [N]}, "count"
 * STARTS      "unknown", {"command": INDEX}, {"steps": [string]}, "tasks", {"script": {"text", "args"?: [INDEX],
 *             "separator"?, "before"?, "after"?, "exec"?: [string], "exec_needs"?}}
 * MODE        "set", "append-words", "prepend-path"
 * PROJECT     {"dir", "files": [string], "texts": {NAME: TEXT}, "variables": {NAME: VALUE}}
 *
 * The host calls `info` first, `configure` at most once, and then the methods of the listed hooks, from several
 * threads at once. It never unloads a library. No exception, panic or longjmp may leave the function.
 */

#ifndef FLAKEHOST_PLUGIN_H
#define FLAKEHOST_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define FLAKEHOST_EXPORT __declspec(dllexport)
#else
#define FLAKEHOST_EXPORT __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define FLAKEHOST_OK 0      /* the reply is the method's answer, as JSON */
#define FLAKEHOST_REFUSED 1 /* the reply is a plain sentence: why the plugin cannot do what was asked */
#define FLAKEHOST_UNKNOWN 2 /* the plugin does not know the method, or a value in the request */
#define FLAKEHOST_FAULT 3   /* the reply is a plain sentence: what went wrong in the plugin */

/* Appends a copy of `len` bytes to the reply, so each side frees only its own memory. Call it any number of times,
 * on the calling thread, before you return. */
typedef void (*flakehost_reply)(void *context, const char *bytes, size_t len);

/* `method` and `request` end in NUL. `text` is `text_len` bytes of UTF-8, is never NULL, may hold NUL and does not
 * end in one. All belong to the host, and last until the function returns. Pass `context` to `reply` untouched. */
FLAKEHOST_EXPORT int32_t flakehost_plugin_v1(const char *method, const char *request, const char *text,
                                             size_t text_len, flakehost_reply reply, void *context);

#ifdef __cplusplus
}
#endif

#endif
