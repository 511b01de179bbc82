PRAGMA application_id = 1835233900;
PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN TRANSACTION;
CREATE TABLE cookies (identity TEXT PRIMARY KEY, change TEXT);
INSERT INTO "cookies" VALUES('(None, ''shop.test'', b''/'', b''id'')','{"$":"tuple","v":["(None, ''shop.test'', b''/'', b''id'')",null,"shop.test",{"$":"bytes","v":"/"},{"$":"bytes","v":"id"},{"$":"bytes","v":"7"},null,false,true]}');
CREATE TABLE marks (request INTEGER, digests BLOB);
INSERT INTO "marks" VALUES(0,X'05CF7FA77BDF41BA022EB33CE03641EB');
INSERT INTO "marks" VALUES(1,X'B56C118DDD938AAC01D55E9A69604F5C4D11AB11B1146F488BFEE059F07A3B21DAE7F27E7A255296807B154E3DC4BAC4');
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT);
INSERT INTO "notes" VALUES('spider','"shop"');
INSERT INTO "notes" VALUES('sleeping','{}');
INSERT INTO "notes" VALUES('done','0');
INSERT INTO "notes" VALUES('counts','{"scheduler/enqueued": 4, "scheduler/enqueued/disk": 4, "scheduler/dequeued": 4, "scheduler/dequeued/disk": 4, "downloader/request_count": 4, "downloader/request_method_count/GET": 4, "downloader/request_bytes": 972, "downloader/response_count": 4, "downloader/response_status_count/200": 4, "downloader/response_bytes": 626, "response_received_count": 4, "item_scraped_count": 2, "request_depth_max": 2, "scheduler/unserializable": 2}');
INSERT INTO "notes" VALUES('successes','4');
INSERT INTO "notes" VALUES('state','{"visits":1}');
INSERT INTO "notes" VALUES('feeds','{"items.jsonl": {"options": {"encoding": "\"utf-8\"", "fields": "null", "batch_item_count": "0", "bom": "null", "item_export_kwargs": "{}", "format": "\"minicrawl.exporters.json.JsonLinesItemExporter\"", "postprocessing": "[]"}, "time": "2026-12-29T09-52-44+00-00", "batches": 1, "stored_items": 0, "slots": [{"batch_id": 1, "parameters": {}, "in_place": true, "span": [0, 34, 2953216389], "items": 2, "exporter": null}]}}');
CREATE TABLE requests (
        id INTEGER PRIMARY KEY, slot TEXT, priority INTEGER, is_start INTEGER,
        request TEXT, failure TEXT
    );
INSERT INTO "requests" VALUES(1,'shop.test',0,1,'{"$":"request","v":{"url":"http://shop.test/","meta":{"is_start_request":true},"dont_filter":true}}',NULL);
INSERT INTO "requests" VALUES(2,'shop.test',0,0,'{"$":"request","v":{"url":"http://shop.test/page?stored","callback":"last","headers":{"$":"headers","v":[["Referer","http://shop.test/page?tea"]]},"meta":{"depth":2},"cb_kwargs":{"name":"stored"}}}',NULL);
CREATE TABLE seen (digests BLOB);
INSERT INTO "seen" VALUES(X'F0CE1DE285F51EEE88075088DF7BB1E5');
CREATE INDEX marks_by_request ON marks (request);
COMMIT;
