/* /ingest: its parameters, and which reader gets the body. */
#include "base/clock.h"
#include "service/moment.h"
#include "service/refusal.h"
#include "service/server/ingest.h"
#include "service/server/multipart.h"
#include "service/server/series_labels.h"

enum {
    DEFAULT_RATE_HZ = 100
};

static bool has_format(const struct ingest_request *request, const char *format)
{
    return strcmp(request->format ?: "", format) == 0;
}

/* A time such as "now-10s" is another at each try, so such a push is never taken for a repeat. */
static struct error *read_times(struct delivery *delivery, const struct ingest_request *request, struct upload *upload)
{
    uint64_t from_ns, until_ns;
    TRY(error_wrap(moment_parse(request->from, delivery->now_unix_ns, &from_ns), "from"));
    TRY(error_wrap(moment_parse(request->until, delivery->now_unix_ns, &until_ns), "until"));
    if (request->from && *request->from) {
        upload->from_unix_ns = from_ns;
        upload->duration_ns = from_ns && request->until && until_ns > from_ns ? until_ns - from_ns : 0;
    } else if (moment_is_absolute(request->until)) {
        upload->from_unix_ns = until_ns;
    }
    delivery_identify(delivery, text_of(request->until ?: ""));
    return NULL;
}

static struct error *read_period(const char *rate, uint64_t *ret)
{
    char *end = NULL;
    double hz = rate && *rate ? strtod(rate, &end) : DEFAULT_RATE_HZ;
    if ((end && *end) || !(hz >= 1e-3 && hz <= SECOND_NS))
        return REFUSE(REFUSAL_INVALID, "sampleRate: '%.40s' is no rate in Hz", rate);
    *ret = (uint64_t)(SECOND_NS / hz);
    return NULL;
}

static struct error *name_service(struct label_set *labels, struct text app)
{
    return *label_set_get(labels, LABEL_SERVICE) ? NULL : series_put_label(labels, text_of(LABEL_SERVICE), app);
}

static struct error *take_parts(struct delivery *delivery, const struct ingest_request *request, struct upload *upload)
{
    bool is_jfr = has_format(request, "jfr");
    struct form_part parts[] = {{is_jfr ? "jfr" : "profile"}, {"sample_type_config"}, {"prev_profile"}};
    TRY(multipart_read(request->content_type, upload->bytes, parts, ARRAY_SIZE(parts)));
    if (!parts[0].contents.bytes)
        return REFUSE(REFUSAL_UNREADABLE, "the form has no part called '%s'", parts[0].name);
    if (parts[2].contents.length)
        return REFUSE(REFUSAL_UNREADABLE, "dwell does not subtract a 'prev_profile': update the SDK, whose later "
                                          "releases send the difference");
    upload->bytes = parts[0].contents;
    return is_jfr ? ingest_jfr(delivery, upload)
                  : ingest_pprof(delivery, upload, &(struct pprof_hints){.type_config = parts[1].contents});
}

static struct error *take_stacks(struct delivery *delivery, const struct ingest_request *request, struct text app,
                                 const struct upload *upload)
{
    if (has_format(request, "trie") || has_format(request, "tree"))
        return REFUSE(REFUSAL_INVALID, "format: dwell reads folded, lines, pprof, jfr and speedscope, but not %s",
                      request->format);
    struct stacks_hints hints = {has_format(request, "lines")        ? STACKS_LINES
                                 : has_format(request, "speedscope") ? STACKS_SPEEDSCOPE
                                                                     : STACKS_FOLDED};
    TRY(ingest_find_kind(&app, request->units, &hints.kind));
    TRY(read_period(request->sample_rate, &hints.period_ns));
    TRY(name_service(upload->labels, app));
    return ingest_stacks(delivery, upload, &hints);
}

struct error *ingest_form(struct delivery *delivery, const struct ingest_request *request, struct text body)
{
    CLEANUP(label_set_deinit) struct label_set labels = {0};
    struct upload upload = {body, &labels};
    struct text app;
    const char *spy = request->spy_name && *request->spy_name ? request->spy_name : "unknown";
    TRY(error_wrap(series_put_label(&labels, text_of("pyroscope_spy"), text_of(spy)), "spyName"));
    TRY(error_wrap(series_parse_name(request->name ?: "", &app, &labels), "name"));
    delivery_identify(delivery,
                      text_of(request->name ?: "")); /* with __session_id__, which tells two processes apart */
    TRY(read_times(delivery, request, &upload));

    bool is_form = media_type_is(request->content_type, MULTIPART_TYPE);
    if (!is_form && !has_format(request, "pprof") && !has_format(request, "jfr"))
        return take_stacks(delivery, request, app, &upload);
    TRY(name_service(&labels, app));
    if (is_form)
        return take_parts(delivery, request, &upload);
    return has_format(request, "jfr") ? ingest_jfr(delivery, &upload)
                                      : ingest_pprof(delivery, &upload, &(struct pprof_hints){0});
}
