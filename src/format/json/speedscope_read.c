#include "format/json/speedscope_read.h"

#include "analysis/view.h"
#include "format/json/json.h"

void speedscope_file_deinit(struct speedscope_file *file)
{
    vector_deinit(&file->locations);
    vector_deinit(&file->parts);
    sample_sums_deinit(&file->sums);
    vector_deinit(&file->spellings);
    index_deinit(&file->spelling_index);
    vector_deinit(&file->held_stacks);
    vector_deinit(&file->held_weights);
    vector_deinit(&file->held_times);
    if (file->numbered)
        profile_destroy(file->numbered);
}

static struct error *read_frame(struct speedscope_file *file)
{
    struct json_source *source = file->source;
    struct profile_symbol symbol = {0};
    uint32_t last_line = 0;
    json_enter_object(&source->json);
    for (struct text key; json_next_field(&source->json, &key);) {
        if (json_key_is(key, "name"))
            TRY(json_source_string(source, &symbol.name));
        else if (json_key_is(key, "file"))
            TRY(json_source_string(source, &symbol.file));
        else if (json_key_is(key, "line"))
            symbol.line = json_source_position(source, 1);
        else if (json_key_is(key, SPEEDSCOPE_LAST_LINE))
            last_line = json_source_position(source, 1);
        else if (json_key_is(key, "col"))
            symbol.column = json_source_position(source, 1);
        else
            json_skip(&source->json);
    }
    if (source->json.error)
        return NULL;
    if (file->locations.count >= VIEW_MAX_STACKS)
        return error_new("more than the limit of %d frames", VIEW_MAX_STACKS);
    if (last_line)
        symbol.line = 0;
    uint32_t location;
    TRY(profile_intern_named_location(source->profile, (struct profile_location){.symbol_count = 1}, &symbol,
                                      &location));
    TRY_ALLOC(VECTOR_PUSH(&file->locations, location));
    return NULL;
}

static struct error *read_shared(struct speedscope_file *file)
{
    struct json_reader *json = &file->source->json;
    json_enter_object(json);
    for (struct text key; json_next_field(json, &key);) {
        if (!json_key_is(key, "frames")) {
            json_skip(json);
            continue;
        }
        file->recognised = true;
        for (json_enter_array(json); json_next_element(json);)
            TRY(read_frame(file));
    }
    return NULL;
}

static struct error *read_parts(struct speedscope_file *file)
{
    struct json_reader *json = &file->source->json;
    if (!file->numbered) {
        TRY(profile_create(&file->numbered));
        file->sums.profile = file->source->profile;
    }
    for (json_enter_array(json); json_next_element(json);)
        TRY(speedscope_read_part(file));
    return NULL;
}

struct error *speedscope_read_member(struct speedscope_file *file, struct text key, bool *taken_ret)
{
    enum json_kind kind = json_peek(&file->source->json);
    *taken_ret = true;
    if (kind == JSON_OBJECT && json_key_is(key, "shared"))
        return read_shared(file);
    if (kind == JSON_ARRAY && json_key_is(key, "profiles"))
        return read_parts(file);
    if (kind == JSON_STRING && json_key_is(key, "name"))
        return json_source_string(file->source, &file->name);
    *taken_ret = false;
    return NULL;
}
