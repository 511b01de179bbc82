PRAGMA application_id = 1835233900;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE marks (request INTEGER, digests BLOB);
INSERT INTO "marks" VALUES(0,X'1C84A401838336908848DC432DF2D2B6');
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT);
INSERT INTO "notes" VALUES('spider','"shop"');
INSERT INTO "notes" VALUES('arguments','{"salt": "0f74e07360bba9cd085072124e08165f", "digests": {"origin": "257085b91f3810ac675f4d0d2c8fb040"}}');
INSERT INTO "notes" VALUES('failure figures','{"counts":{},"samples":{}}');
INSERT INTO "notes" VALUES('archive','{}');
INSERT INTO "notes" VALUES('feeds','{"log.jsonl":{"options":{"encoding":"\"utf-8\"","fields":"null","batch_item_count":"0","bom":"null","item_export_kwargs":"{}","format":"\"minicrawl.exporters.json.JsonLinesItemExporter\"","postprocessing":"[]"},"time":"2026-12-29T19-37-08+00-00","batches":1,"stored_items":0,"slots":[{"batch_id":1,"parameters":{},"in_place":false,"span":[0,0,0],"items":0,"exporter":null,"overwrite":true}]}}');
INSERT INTO "notes" VALUES('record','null');
INSERT INTO "notes" VALUES('figures','{"counts":{"ok":3},"samples":{"ok":"http://shop.test/list/0"},"filled":["price","sku"]}');
INSERT INTO "notes" VALUES('changes','{"key":["sku"],"attempt":1,"rounds":0,"compared":0,"has_blind_spot":false,"counts":{"scraped":1,"visits":3,"copied":1}}');
INSERT INTO "notes" VALUES('done','3');
INSERT INTO "notes" VALUES('state','{}');
INSERT INTO "notes" VALUES('counts','{"scheduler/enqueued":6,"scheduler/enqueued/disk":6,"scheduler/dequeued":3,"scheduler/dequeued/disk":3,"downloader/request_count":3,"downloader/request_method_count/GET":3,"downloader/request_bytes":683,"downloader/response_count":3,"downloader/response_status_count/200":3,"downloader/response_bytes":700,"response_received_count":3,"scan/tree/new_query":3,"request_depth_max":2,"changes/not_modified":2,"item_scraped_count":1}');
INSERT INTO "notes" VALUES('successes','3');
INSERT INTO "notes" VALUES('since','true');
INSERT INTO "notes" VALUES('sleeping','{}');
CREATE TABLE requests (
        id INTEGER PRIMARY KEY, slot TEXT, priority INTEGER, is_start INTEGER,
        request TEXT, failure TEXT
    );
INSERT INTO "requests" VALUES(2,'shop.test',0,0,'{"$":"request","v":{"url":"http://shop.test/p/a","callback":"parse_product","headers":{"$":"headers","v":[["Referer","http://shop.test/list/0"]]},"meta":{"depth":1}}}',NULL);
INSERT INTO "requests" VALUES(3,'shop.test',0,0,'{"$":"request","v":{"url":"http://shop.test/p/e","callback":"parse_product","headers":{"$":"headers","v":[["Referer","http://shop.test/list/0"]]},"meta":{"depth":1}}}',NULL);
INSERT INTO "requests" VALUES(5,'shop.test',0,0,'{"$":"request","v":{"url":"http://shop.test/p/c","callback":"parse_product","headers":{"$":"headers","v":[["Referer","http://shop.test/list/1"]]},"meta":{"depth":2}}}',NULL);
CREATE TABLE seen (digests BLOB);
INSERT INTO "seen" VALUES(X'DE8E0A004C533F27615A865768BD1F1E88EB8AF34D715DBBAD10B5EAC26379BF74AF69A8A8750B307C8FDB7D37AF7396A23AACDEA10DE309BD585D1AD6DD0F45CF2190C6B8CF2A13BCF449915C68F1973B22D81E68826D08FBAF0D42345C02A1');
CREATE INDEX marks_by_request ON marks (request);
COMMIT;
