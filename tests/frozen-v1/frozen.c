/* A plugin as one could be written when ABI version 1 was new, with no SDK. Every later host must load it, so never
 * change this file, or the copy of the header beside it.
 *
 * It reads lines `frozen pass ID`, `frozen fail ID` and `frozen end`. */

#include <string.h>

#include "flakehost_plugin.h"

struct out {
    flakehost_reply reply;
    void *context;
};

static int32_t say(struct out out, const char *text) {
    out.reply(out.context, text, strlen(text));
    return FLAKEHOST_OK;
}

static int starts(const char *line, size_t len, const char *prefix) {
    return len >= strlen(prefix) && memcmp(line, prefix, strlen(prefix)) == 0;
}

static int holds(const char *text, size_t len, const char *word) {
    for (size_t at = 0; at < len; at++) {
        if (starts(text + at, len - at, word)) return 1;
    }
    return 0;
}

/* Writes the inside of a JSON string. */
static void say_escaped(struct out out, const char *text, size_t len) {
    for (size_t at = 0; at < len; at++) {
        if (text[at] == '"' || text[at] == '\\') say(out, "\\");
        out.reply(out.context, (unsigned char)text[at] < ' ' ? " " : text + at, 1);
    }
}

static int32_t parse(struct out out, const char *text, size_t len) {
    const size_t prefix = strlen("frozen pass ");
    const char *comma = "", *ending = "cut-off";
    say(out, "{\"tests\":[");
    while (len > 0) {
        const char *newline = memchr(text, '\n', len);
        size_t width = newline ? (size_t)(newline - text) : len;
        int failed = starts(text, width, "frozen fail ");
        if (failed || starts(text, width, "frozen pass ")) {
            say(out, comma);
            say(out, "{\"id\":\"");
            say_escaped(out, text + prefix, width - prefix);
            say(out, failed ? "\",\"attempts\":[{\"outcome\":\"failed\",\"message\":\"it thawed\"}]}"
                            : "\",\"attempts\":[{\"outcome\":\"passed\"}]}");
            comma = ",";
        } else if (starts(text, width, "frozen end")) {
            ending = "finished";
        }
        width += newline != NULL;
        text += width;
        len -= width;
    }
    say(out, "],\"from-the-future\":1,\"ending\":\"");
    say(out, ending);
    return say(out, "\"}");
}

int32_t flakehost_plugin_v1(const char *method, const char *request, const char *text, size_t text_len,
                            flakehost_reply reply, void *context) {
    struct out out = {reply, context};
    if (strcmp(method, "info") == 0) {
        return say(out, "{\"name\":\"frozen\",\"version\":\"1.0.0\",\"markers\":[\"frozen \"],\"from-the-future\":1,"
                        "\"hooks\":[\"parse\",\"classify\",\"drive\",\"from-the-future\"]}");
    }
    if (strcmp(method, "detect") == 0) {
        int mine = strstr(request, "\"format\":\"log\"") && holds(text, text_len, "frozen ");
        return say(out, mine ? "\"sure\"" : "\"no\"");
    }
    if (strcmp(method, "parse") == 0) return parse(out, text, text_len);
    if (strcmp(method, "classify") == 0) {
        if (!strstr(request, "\"subject\":\"test\"") || !holds(text, text_len, "it thawed")) return say(out, "null");
        return say(out, "{\"category\":\"resource\",\"evidence\":\"it thawed\",\"confidence\":0.5}");
    }
    if (strcmp(method, "recognize") == 0) {
        return say(out, strstr(request, "\"argv\":[\"frozen\"") ? "\"sure\"" : "\"no\"");
    }
    if (strcmp(method, "drive") == 0) {
        if (strstr(request, "\"wants\":[]")) {
            return say(out, "{\"argv\":[\"frozen\"],\"env\":[{\"name\":\"COLD\",\"mode\":\"set\",\"value\":\"1\"}]}");
        }
        say(out, "frozen runs all of its tests or none");
        return FLAKEHOST_REFUSED;
    }
    return FLAKEHOST_UNKNOWN;
}
