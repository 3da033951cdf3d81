#include "service/server/querier/messages.h"

#include "format/pprof/code.h"
#include "format/pprof/pprof_schema.h"

// clang-format off
#define FIELDS(...) .fields = (const struct field_type[]){__VA_ARGS__, {0}}
#define REPEATED .repeated = true

const struct message_type empty_message = {(const struct field_type[]){{0}}};

static const char *const formats[] = {"PROFILE_FORMAT_UNSPECIFIED", "PROFILE_FORMAT_FLAMEGRAPH", "PROFILE_FORMAT_TREE",
                                      "PROFILE_FORMAT_DOT", "PROFILE_FORMAT_PPROF", NULL};
static const char *const aggregations[] = {"TIME_SERIES_AGGREGATION_TYPE_SUM", "TIME_SERIES_AGGREGATION_TYPE_AVERAGE",
                                           NULL};

const struct message_type types_request = {FIELDS(
    {TYPES_START, "start", FIELD_INT64},
    {TYPES_END, "end", FIELD_INT64})};

const struct message_type names_request = {FIELDS(
    {NAMES_MATCHER, "matchers", FIELD_STRING, REPEATED},
    {NAMES_START, "start", FIELD_INT64},
    {NAMES_END, "end", FIELD_INT64})};

const struct message_type values_request = {FIELDS(
    {VALUES_NAME, "name", FIELD_STRING},
    {VALUES_MATCHER, "matchers", FIELD_STRING, REPEATED},
    {VALUES_START, "start", FIELD_INT64},
    {VALUES_END, "end", FIELD_INT64})};

const struct message_type sets_request = {FIELDS(
    {SETS_MATCHER, "matchers", FIELD_STRING, REPEATED},
    {SETS_NAME, "label_names", FIELD_STRING, REPEATED},
    {SETS_START, "start", FIELD_INT64},
    {SETS_END, "end", FIELD_INT64})};

static const struct message_type call_site = {FIELDS({CALL_SITE_NAME, "name", FIELD_STRING})};

static const struct message_type filter = {.is_closed = true, FIELDS(
    {FILTER_CALL_SITE, "call_site", FIELD_MESSAGE, REPEATED, .message = &call_site})};

#define SELECT_FIELDS                                  \
    {SELECT_TYPE, "profile_typeID", FIELD_STRING},     \
    {SELECT_SELECTOR, "label_selector", FIELD_STRING}, \
    {SELECT_START, "start", FIELD_INT64},              \
    {SELECT_END, "end", FIELD_INT64}

const struct message_type stacks_request = {FIELDS(
    SELECT_FIELDS,
    {STACKS_MAX_NODES, "max_nodes", FIELD_INT64},
    {STACKS_FORMAT, "format", FIELD_ENUM, .values = formats},
    {STACKS_FILTER, "stack_trace_selector", FIELD_MESSAGE, .message = &filter},
    {STACKS_PROFILE_ID, "profile_id_selector", FIELD_UNSUPPORTED},
    {STACKS_TRACE_ID, "trace_id_selector", FIELD_UNSUPPORTED},
    {STACKS_SPAN_ID, "span_selector", FIELD_UNSUPPORTED})};

const struct message_type merge_request = {FIELDS(
    SELECT_FIELDS,
    {MERGE_FILTER, "stack_trace_selector", FIELD_MESSAGE, .message = &filter},
    {MERGE_PROFILE_ID, "profile_id_selector", FIELD_UNSUPPORTED},
    {MERGE_TRACE_ID, "trace_id_selector", FIELD_UNSUPPORTED})};

const struct message_type totals_request = {FIELDS(
    SELECT_FIELDS,
    {TOTALS_GROUP_BY, "group_by", FIELD_STRING, REPEATED},
    {TOTALS_STEP, "step", FIELD_DOUBLE},
    {TOTALS_AGGREGATION, "aggregation", FIELD_ENUM, .values = aggregations},
    {TOTALS_FILTER, "stack_trace_selector", FIELD_UNSUPPORTED},
    {TOTALS_LIMIT, "limit", FIELD_INT64})};

const struct message_type diff_request = {FIELDS(
    {DIFF_LEFT, "left", FIELD_MESSAGE, .message = &stacks_request},
    {DIFF_RIGHT, "right", FIELD_MESSAGE, .message = &stacks_request})};

static const struct message_type profile_type = {FIELDS(
    {TYPE_ID, "ID", FIELD_STRING},
    {TYPE_KIND, "name", FIELD_STRING},
    {TYPE_SAMPLE_TYPE, "sample_type", FIELD_STRING},
    {TYPE_SAMPLE_UNIT, "sample_unit", FIELD_STRING},
    {TYPE_PERIOD_TYPE, "period_type", FIELD_STRING},
    {TYPE_PERIOD_UNIT, "period_unit", FIELD_STRING})};

const struct message_type types_reply = {FIELDS(
    {TYPES_REPLY_TYPE, "profile_types", FIELD_MESSAGE, REPEATED, .message = &profile_type})};

const struct message_type names_reply = {FIELDS({NAMES_REPLY_NAME, "names", FIELD_STRING, REPEATED})};

static const struct message_type pair = {FIELDS(
    {PAIR_NAME, "name", FIELD_STRING},
    {PAIR_VALUE, "value", FIELD_STRING})};

static const struct message_type point = {FIELDS(
    {POINT_VALUE, "value", FIELD_DOUBLE},
    {POINT_TIME, "timestamp", FIELD_INT64})};

static const struct message_type series = {FIELDS(
    {SERIES_LABEL, "labels", FIELD_MESSAGE, REPEATED, .message = &pair},
    {SERIES_POINT, "points", FIELD_MESSAGE, REPEATED, .message = &point})};

const struct message_type sets_reply = {FIELDS(
    {SETS_REPLY_SET, "labels_set", FIELD_MESSAGE, REPEATED, .message = &series})};

const struct message_type totals_reply = {FIELDS(
    {TOTALS_REPLY_SERIES, "series", FIELD_MESSAGE, REPEATED, .message = &series})};

static const struct message_type value_type = {FIELDS(
    {VALUE_TYPE_NAME, "type", FIELD_INT64},
    {VALUE_TYPE_UNIT, "unit", FIELD_INT64})};

static const struct message_type sample = {FIELDS(
    {PPROF_SAMPLE_LOCATION, "location_id", FIELD_UINT64, REPEATED},
    {PPROF_SAMPLE_VALUE, "value", FIELD_INT64, REPEATED})};

static const struct message_type mapping = {FIELDS(
    {PPROF_MAPPING_ID, "id", FIELD_UINT64},
    {PPROF_MAPPING_START, "memory_start", FIELD_UINT64},
    {PPROF_MAPPING_LIMIT, "memory_limit", FIELD_UINT64},
    {PPROF_MAPPING_OFFSET, "file_offset", FIELD_UINT64},
    {PPROF_MAPPING_FILE, "filename", FIELD_INT64},
    {PPROF_MAPPING_BUILD_ID, "build_id", FIELD_INT64},
    {PPROF_MAPPING_HAS_FUNCTIONS, "has_functions", FIELD_BOOL},
    {PPROF_MAPPING_HAS_FILES, "has_filenames", FIELD_BOOL},
    {PPROF_MAPPING_HAS_LINES, "has_line_numbers", FIELD_BOOL},
    {PPROF_MAPPING_HAS_INLINED, "has_inline_frames", FIELD_BOOL})};

static const struct message_type line = {FIELDS(
    {LINE_FUNCTION, "function_id", FIELD_UINT64},
    {LINE_NUMBER, "line", FIELD_INT64})};

static const struct message_type location = {FIELDS(
    {PPROF_LOCATION_ID, "id", FIELD_UINT64},
    {PPROF_LOCATION_MAPPING, "mapping_id", FIELD_UINT64},
    {PPROF_LOCATION_ADDRESS, "address", FIELD_UINT64},
    {PPROF_LOCATION_LINE, "line", FIELD_MESSAGE, REPEATED, .message = &line})};

static const struct message_type function = {FIELDS(
    {PPROF_FUNCTION_ID, "id", FIELD_UINT64},
    {PPROF_FUNCTION_NAME, "name", FIELD_INT64},
    {PPROF_FUNCTION_SYSTEM_NAME, "system_name", FIELD_INT64},
    {PPROF_FUNCTION_FILE, "filename", FIELD_INT64})};

const struct message_type pprof_message = {FIELDS(
    {PPROF_SAMPLE_TYPE, "sample_type", FIELD_MESSAGE, REPEATED, .message = &value_type},
    {PPROF_SAMPLE, "sample", FIELD_MESSAGE, REPEATED, .message = &sample},
    {PPROF_MAPPING, "mapping", FIELD_MESSAGE, REPEATED, .message = &mapping},
    {PPROF_LOCATION, "location", FIELD_MESSAGE, REPEATED, .message = &location},
    {PPROF_FUNCTION, "function", FIELD_MESSAGE, REPEATED, .message = &function},
    {PPROF_STRING, "string_table", FIELD_STRING, REPEATED},
    {PPROF_TIME_NANOS, "time_nanos", FIELD_INT64},
    {PPROF_DURATION_NANOS, "duration_nanos", FIELD_INT64},
    {PPROF_PERIOD_TYPE, "period_type", FIELD_MESSAGE, .message = &value_type},
    {PPROF_COMMENT, "comment", FIELD_INT64, REPEATED},
    {PPROF_DEFAULT_SAMPLE_TYPE, "default_sample_type", FIELD_INT64})};

static const struct message_type pprof_reply = {FIELDS(
    {PPROF_REPLY_PROFILE, "profile", FIELD_MESSAGE, .message = &pprof_message})};

static const struct message_type level = {FIELDS({LEVEL_VALUES, "values", FIELD_INT64, REPEATED})};

static const struct message_type graph = {FIELDS(
    {GRAPH_NAME, "names", FIELD_STRING, REPEATED},
    {GRAPH_LEVEL, "levels", FIELD_MESSAGE, REPEATED, .message = &level},
    {GRAPH_TOTAL, "total", FIELD_INT64},
    {GRAPH_MAX_SELF, "max_self", FIELD_INT64},
    {GRAPH_LEFT_TOTAL, "leftTicks", FIELD_INT64},
    {GRAPH_RIGHT_TOTAL, "rightTicks", FIELD_INT64})};

/* Also Diff's, which has only the first field. */
const struct message_type stacks_reply = {FIELDS(
    {STACKS_REPLY_GRAPH, "flamegraph", FIELD_MESSAGE, .message = &graph},
    {STACKS_REPLY_TREE, "tree", FIELD_BYTES},
    {STACKS_REPLY_DOT, "dot", FIELD_STRING},
    {STACKS_REPLY_PPROF, "pprof", FIELD_MESSAGE, .message = &pprof_reply})};

const struct message_type stats_reply = {FIELDS(
    {STATS_HAS_DATA, "data_ingested", FIELD_BOOL},
    {STATS_OLDEST, "oldest_profile_time", FIELD_INT64},
    {STATS_NEWEST, "newest_profile_time", FIELD_INT64})};

static const struct message_type feature = {FIELDS(
    {FEATURE_NAME, "name", FIELD_STRING},
    {FEATURE_ENABLED, "enabled", FIELD_BOOL})};

const struct message_type features_reply = {FIELDS(
    {FEATURES_REPLY_FEATURE, "feature_flags", FIELD_MESSAGE, REPEATED, .message = &feature})};
// clang-format on
