/* The field numbers of Pyroscope's querier.v1 and types.v1, for the server and for `dwell query`. Times are Unix ms. */
#pragma once

#define QUERIER_PATH(method) "/querier.v1.QuerierService/" method

/* In the Accept header of a client that can cope with label names such as "k8s.pod.name". */
#define ACCEPTS_ANY_LABEL_NAME "allow-utf8-labelnames=true"

// clang-format off
enum { TYPES_START = 1, TYPES_END };
enum { TYPES_REPLY_TYPE = 1 };
enum { TYPE_ID = 1, TYPE_KIND, TYPE_SAMPLE_TYPE = 4, TYPE_SAMPLE_UNIT, TYPE_PERIOD_TYPE, TYPE_PERIOD_UNIT };

enum { NAMES_MATCHER = 1, NAMES_START, NAMES_END };
enum { VALUES_NAME = 1, VALUES_MATCHER, VALUES_START, VALUES_END };
enum { NAMES_REPLY_NAME = 1 }; /* of both */

enum { SETS_MATCHER = 1, SETS_NAME, SETS_START, SETS_END }; /* the method Series */
enum { SETS_REPLY_SET = 2 };
enum { SERIES_LABEL = 1, SERIES_POINT }; /* a set is a series without points */
enum { PAIR_NAME = 1, PAIR_VALUE };
enum { POINT_VALUE = 1, POINT_TIME };

/* The requests of SelectMergeStacktraces, SelectMergeProfile and SelectSeries begin alike. */
enum { SELECT_TYPE = 1, SELECT_SELECTOR, SELECT_START, SELECT_END };
enum { STACKS_MAX_NODES = 5, STACKS_FORMAT, STACKS_FILTER, STACKS_PROFILE_ID, STACKS_TRACE_ID = 10, STACKS_SPAN_ID };
enum { MERGE_FILTER = 6, MERGE_PROFILE_ID, MERGE_TRACE_ID };
enum { TOTALS_GROUP_BY = 5, TOTALS_STEP, TOTALS_AGGREGATION, TOTALS_FILTER, TOTALS_LIMIT };
enum { TOTALS_REPLY_SERIES = 1 };
enum { FILTER_CALL_SITE = 1 };
enum { CALL_SITE_NAME = 1 };

enum { STACKS_REPLY_GRAPH = 1, STACKS_REPLY_TREE, STACKS_REPLY_DOT, STACKS_REPLY_PPROF = 5 };
enum { PPROF_REPLY_PROFILE = 1 };
enum { DIFF_LEFT = 1, DIFF_RIGHT };
enum { GRAPH_NAME = 1, GRAPH_LEVEL, GRAPH_TOTAL, GRAPH_MAX_SELF, GRAPH_LEFT_TOTAL, GRAPH_RIGHT_TOTAL };
enum { LEVEL_VALUES = 1 };

enum { STATS_HAS_DATA = 1, STATS_OLDEST, STATS_NEWEST };
enum { FEATURES_REPLY_FEATURE = 1 };
enum { FEATURE_NAME = 1, FEATURE_ENABLED };

enum stacks_format { FORMAT_UNSPECIFIED, FORMAT_FLAME_GRAPH, FORMAT_TREE, FORMAT_DOT, FORMAT_PPROF };
enum aggregation { AGGREGATION_SUM, AGGREGATION_AVERAGE };
// clang-format on

/*
 * dwell's one addition. A request to SelectMergeProfile that sets this field gets, in the same field, a .dwell file in
 * place of the pprof: it has the number of samples behind each weight, and each stack's service. Pyroscope ignores it.
 */
enum {
    MERGE_AS_DWELL = 4040
};
