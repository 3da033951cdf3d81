#include "service/config/control_group.h"

#define CONTAINER_ID_DIGITS 64

bool take_until(struct text *rest, char separator, struct text *ret)
{
    if (!rest->length)
        return false;
    const char *end = memchr(rest->bytes, separator, rest->length);
    *ret = (struct text){rest->bytes, end ? (size_t)(end - rest->bytes) : rest->length};
    *rest = text_after(*rest, ret->length + (end != NULL));
    return true;
}

struct text control_group_path(struct text file)
{
    struct text path = text_of("");
    for (struct text line, number, controllers; take_until(&file, '\n', &line);) {
        if (!take_until(&line, ':', &number) || !take_until(&line, ':', &controllers))
            continue;
        if (!controllers.length && line.length > 1)
            return line;
        if (!controllers.length ? !path.length : text_equal(controllers, text_of("name=systemd")))
            path = line;
    }
    return path;
}

struct text control_group_unit(struct text path)
{
    struct text unit = text_of("");
    for (struct text part; take_until(&path, '/', &part);) {
        if (text_ends_with(part, ".service") || text_ends_with(part, ".scope"))
            unit = part;
    }
    return unit;
}

/* The last on the line, which is the innermost of nested containers. */
static struct text container_on_line(struct text line)
{
    struct text found = text_of("");
    for (size_t at = 0, start = 0; at <= line.length; at++) {
        char byte = at < line.length ? line.bytes[at] : '.';
        if ((byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'f'))
            continue;
        if (byte == '.' && at - start == CONTAINER_ID_DIGITS && start &&
            (line.bytes[start - 1] == '/' || line.bytes[start - 1] == '-'))
            found = (struct text){line.bytes + start, CONTAINER_ID_DIGITS};
        start = at + 1;
    }
    return found;
}

struct text control_group_container(struct text file)
{
    struct text found = text_of("");
    for (struct text line; !found.length && take_until(&file, '\n', &line);)
        found = container_on_line(line);
    return found;
}
