/* Endpoints, and the client and the sender against a socket on loopback that the test answers by hand. */
#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>

#include "../scratch_folder.h"
#include "pushed_profile.h"
#include "service/push/client.h"
#include "service/push/sender.h"
#include "service/push/url.h"

#define OK "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
#define LONG_NS (120 * SECOND_NS)

struct peer {
    struct scratch scratch;
    struct endpoint endpoint;
    int listener, connection;
    struct buffer request, notes;
    const char *reply;
};

static void peer_init(struct peer *peer)
{
    *peer = (struct peer){.listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), .connection = -1};
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    assert_int_equal(bind(peer->listener, (struct sockaddr *)&address, sizeof(address)), 0);
    assert_int_equal(getsockname(peer->listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}), 0);
    assert_int_equal(listen(peer->listener, 4), 0);
    scratch_init(&peer->scratch);
    endpoint_init(&peer->endpoint);
    peer->endpoint.timeout_ns = LONG_NS;
    peer->endpoint.least_backoff_ns = MILLISECOND_NS;
    assert_true(asprintf(&peer->endpoint.url, "http://127.0.0.1:%u/", ntohs(address.sin_port)) > 0);
}

static void peer_deinit(struct peer *peer)
{
    close_descriptor(&peer->listener);
    close_descriptor(&peer->connection);
    endpoint_deinit(&peer->endpoint);
    buffer_deinit(&peer->request);
    buffer_deinit(&peer->notes);
    scratch_deinit(&peer->scratch);
}

#define PEER(name)                         \
    CLEANUP(peer_deinit) struct peer name; \
    peer_init(&(name))

static bool is_whole(const struct buffer *request)
{
    const char *bytes = buffer_string(request), *end = strstr(bytes, "\r\n\r\n"), *size = strstr(bytes, "Length: ");
    return end && size && request->length == (size_t)(end + 4 - bytes) + strtoul(size + strlen("Length: "), NULL, 10);
}

/* Reads a request, on the one connection that there should be. */
static void answer(struct peer *peer, const char *reply)
{
    if (peer->connection < 0)
        peer->connection = accept(peer->listener, NULL, NULL);
    buffer_clear(&peer->request);
    for (char byte; !is_whole(&peer->request) && read(peer->connection, &byte, 1) == 1;)
        buffer_append(&peer->request, &byte, 1);
    send(peer->connection, reply, strlen(reply), MSG_NOSIGNAL);
}

static void *answer_on_thread(void *context)
{
    struct peer *peer = context;
    answer(peer, peer->reply);
    return NULL;
}

static void take_note(void *context, const char *line)
{
    buffer_printf(&((struct peer *)context)->notes, "%s\n", line);
}

static struct sender *make_sender(struct peer *peer, unsigned profiles)
{
    struct sender *sender = NULL;
    assert_ok(
        sender_create(&(struct sender_settings){&peer->endpoint, peer->scratch.root, MIB, take_note, peer}, &sender));
    CLEANUP(profile_destroy_pointer) struct profile *profile = profile_of_metric(METRIC_CPU);
    add_weight(profile, call_of(profile, 0, "main"), PUSHED_PERIOD_NS, 1);
    CLEANUP(view_destroy_pointer) struct view *view = whole_view(profile);
    while (profiles--)
        assert_ok(sender_add(sender, &(struct label_set){0}, view));
    sender_flush(sender);
    return sender;
}

TEST(a_retry_is_the_same_request_and_a_refusal_is_final)
{
    PEER(peer);
    CLEANUP(sender_destroy_pointer) struct sender *sender = make_sender(&peer, 2);
    answer(&peer, "HTTP/1.1 400 Bad\r\nContent-Length: 7\r\n\r\ntoo old");
    answer(&peer, "HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n");
    CLEANUP(buffer_deinit) struct buffer first = {0};
    buffer_append(&first, peer.request.bytes, peer.request.length);
    assert_true(string_starts_with(first.bytes, "POST /push.v1.PusherService/Push "));
    answer(&peer, OK);
    assert_true(text_equal(buffer_text(&first), buffer_text(&peer.request)));
    sender_stop(sender, LONG_NS);
    struct sender_state counts = sender_state(sender);
    assert_true(counts.sent_profiles == 1 && counts.refused_profiles == 1 && counts.failed_tries == 2);
    assert_true(!counts.spool_profiles && !counts.dropped_profiles && counts.last_success_unix_ns);
    assert_non_null(strstr(peer.notes.bytes, "refused 1 profile for good: HTTP status 400: too old\n"));
    assert_non_null(strstr(peer.notes.bytes, "HTTP status 401; check the URL and the credentials"));
    assert_non_null(strstr(peer.notes.bytes, "takes profiles again\n"));
}

TEST(a_stop_interrupts_a_request_and_the_next_sender_repeats_it)
{
    PEER(peer);
    struct sender *sender = make_sender(&peer, 1), *rival;
    answer(&peer, "");
    assert_error(sender_create(&(struct sender_settings){&peer.endpoint, peer.scratch.root, MIB}, &rival), "is in use");
    sender_stop(sender, 0);
    assert_int_equal(sender_state(sender).failed_tries, 0); /* as there would be after the timeout */
    sender_destroy(sender);
    close(take_descriptor(&peer.connection));

    sender = make_sender(&peer, 0);
    answer(&peer, OK);
    sender_stop(sender, LONG_NS);
    assert_int_equal(sender_state(sender).sent_profiles, 1);
    sender_destroy(sender);
}

static struct error *post(struct peer *peer, const char *answer_text, struct client_reply *reply)
{
    CLEANUP(client_destroy_pointer) struct client *client = NULL;
    assert_ok(client_create(&peer->endpoint, &client));
    pthread_t thread;
    peer->reply = answer_text;
    assert_int_equal(pthread_create(&thread, NULL, answer_on_thread, peer), 0);
    struct error *error =
        client_post(client, &(struct client_request){"/x", "text/plain", .reply_limit_bytes = 4}, reply);
    pthread_join(thread, NULL);
    close(take_descriptor(&peer->connection));
    buffer_deinit(&reply->body);
    return error;
}

TEST(replies_are_bounded_and_lead_only_to_http)
{
    PEER(peer);
    struct client_reply reply;
    assert_ok(post(&peer, "HTTP/1.1 429 Slow\r\nRetry-After: 7\r\nContent-Length: 4\r\n\r\nfour", &reply));
    assert_true(reply.status == 429 && reply.retry_after_ns == 7 * SECOND_NS);
    assert_error(post(&peer, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nseven", &reply), "limit of 4 bytes");
    CLEANUP(buffer_deinit) struct buffer redirect = {0};
    buffer_printf(&redirect, "HTTP/1.1 307 Go\r\nLocation: file://%s\r\nContent-Length: 0\r\n\r\n",
                  scratch_write(&peer.scratch, "page", text_of("x")));
    assert_error(post(&peer, redirect.bytes, &reply), "not http or https");
}

TEST(a_silent_server_times_out)
{
    PEER(peer);
    peer.endpoint.timeout_ns = 20 * MILLISECOND_NS;
    CLEANUP(client_destroy_pointer) struct client *client = NULL;
    assert_ok(client_create(&peer.endpoint, &client));
    assert_error(client_post(client, &(struct client_request){"/x", "text/plain"}, &(struct client_reply){0}),
                 "timed out");
}

TEST(a_bad_proxy_is_not_shown_with_its_password)
{
    PEER(peer);
    peer.endpoint.proxy_url = strdup("socks5://user:s3cret@127.0.0.1:port");
    CLEANUP(client_destroy_pointer) struct client *client = NULL;
    assert_ok(client_create(&peer.endpoint, &client));
    CLEANUP(error_free_pointer)
    struct error *error = client_post(client, &(struct client_request){"/x", "text/plain"}, &(struct client_reply){0});
    assert_true(error && strstr(error->message, "proxy") && !strstr(error->message, "s3cret"));
}

TEST(a_token_is_read_for_each_request_however_its_file_was_saved)
{
    PEER(peer);
    static const char *const files[] = {"one", "two\n", "\xef\xbb\xbf\r\n three \r\n\r\n"};
    static const char *const headers[] = {"Bearer one\r\n", "Bearer two\r\n", "Bearer three\r\n"};
    peer.endpoint.credentials.path = strdup(scratch_path(&peer.scratch, "token"));
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        scratch_write(&peer.scratch, "token", text_of(files[i]));
        assert_ok(post(&peer, OK, &(struct client_reply){0}));
        assert_non_null(strstr(peer.request.bytes, headers[i]));
    }
    scratch_write(&peer.scratch, "token", text_of("one\r\nX-Other: two"));
    assert_error(endpoint_check(&peer.endpoint), "token: a password or token must be one line");
    scratch_write(&peer.scratch, "token", text_of("\n"));
    assert_error(endpoint_check(&peer.endpoint), "token: the file is empty");
}

TEST(endpoints_are_checked_copied_and_described)
{
    static const char *const bad[] = {"localhost:4040", "ftp://a",    "http://",      "http://a:0",   "http://a:65536",
                                      "http://[::1",    "http://a b", "http://a\\@b", "http://a@b@c", "http://a/?x"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_error(endpoint_check(&(struct endpoint){.url = (char *)bad[i]}), "the URL");
    CLEANUP(endpoint_deinit) struct endpoint endpoint = {.url = strdup("HTTPS://user:secret@[::1]:8443/a")};
    CLEANUP(endpoint_deinit) struct endpoint copy = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    assert_ok(endpoint_check(&endpoint));
    endpoint_describe(&text, &endpoint);
    assert_string_equal(text.bytes, "https://[::1]:8443/a");
    assert_ok(endpoint_copy(&copy, &endpoint));
    assert_true(endpoint_equal(&copy, &endpoint));
    assert_ok(label_set_put(&copy.headers, text_of("X-A"), text_of("a\r\nX-B: b")));
    assert_false(endpoint_equal(&copy, &endpoint));
    assert_error(endpoint_check(&copy), "X-A must be one line");
}

static bool shares(const char *first, const char *next)
{
    struct url a, b;
    return url_parse(first, &a) && url_parse(next, &b) && url_may_share_secrets(&a, &b);
}

TEST(secrets_stay_with_their_server)
{
    assert_true(shares("http://a/x", "http://A:80/y") && shares("http://a", "https://a"));
    assert_false(shares("https://a", "http://a") || shares("http://a", "http://a:81") ||
                 shares("http://a", "http://a@b"));
}

RUN_TESTS(cmocka_unit_test(a_retry_is_the_same_request_and_a_refusal_is_final),
          cmocka_unit_test(a_stop_interrupts_a_request_and_the_next_sender_repeats_it),
          cmocka_unit_test(replies_are_bounded_and_lead_only_to_http), cmocka_unit_test(a_silent_server_times_out),
          cmocka_unit_test(a_bad_proxy_is_not_shown_with_its_password),
          cmocka_unit_test(a_token_is_read_for_each_request_however_its_file_was_saved),
          cmocka_unit_test(endpoints_are_checked_copied_and_described),
          cmocka_unit_test(secrets_stay_with_their_server))
