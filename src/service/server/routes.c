#include "service/server/route.h"

static const struct route *const tables[] = {
    health_routes,
    ingest_routes,
    querier_routes,
    page_routes,
};

bool route_takes(const struct route *route, const char *method)
{
    return strcmp(route->method, strcmp(method, "HEAD") == 0 ? "GET" : method) == 0;
}

const struct route *route_find(const char *method, const char *path)
{
    const struct route *found = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        for (const struct route *route = tables[i]; route->method; route++) {
            if (strcmp(route->path, path) != 0)
                continue;
            if (route_takes(route, method))
                return route;
            found = route;
        }
    }
    return found;
}
