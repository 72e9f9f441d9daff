PRAGMA user_version = 1;
BEGIN;

CREATE TABLE audit (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, command TEXT NOT NULL, conversation TEXT,
        server TEXT, tool TEXT NOT NULL, arguments TEXT, decision TEXT, rule TEXT, outcome TEXT NOT NULL, seconds REAL
    );
INSERT INTO audit VALUES (1, 1798892565.4622643, 'chat', '0ee5bb0100', 's', 'write', '{"path":"note","content":"dot"}', 'approved', NULL, 'ok', 0.010355087000334606);
INSERT INTO audit VALUES (2, 1798892565.5415022, 'chat', '0ee5bb0100', 's', 'give', '{"result":{"content":[{"type":"resource","resource":{"uri":"log://tides","mimeType":"text/plain","blob":"SGlnaCB0aWRlIGF0IG5vb24uCg=="}}]}}', 'approved', NULL, 'ok', 0.002551074000166409);
INSERT INTO audit VALUES (3, 1798892567.2002323, 'ask', 'c39b6af17e', 's', 'add', '{"a":20,"b":22}', 'allowed', 'allow s:add (--allow)', 'ok', 0.006991899999775342);
INSERT INTO audit VALUES (4, 1798892567.2081957, 'ask', 'c39b6af17e', 's', 'fail', '{}', 'allowed', 'allow s:fail (--allow)', 'error', 0.0008218910002142366);
INSERT INTO audit VALUES (5, 1798892567.2099733, 'ask', 'c39b6af17e', 's', 'echo', '{"text":"forbidden"}', 'denied', NULL, 'not_run', NULL);
INSERT INTO audit VALUES (6, 1798892567.2104793, 'ask', 'c39b6af17e', 's', 'give', '{"result":{"content":[{"type":"image","mimeType":"image/png","data":"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="}]}}', 'allowed', 'allow s:give (--allow)', 'ok', 0.0007369220002146903);
INSERT INTO audit VALUES (7, 1798892567.2145371, 'ask', 'c39b6af17e', 's', 'add', NULL, NULL, NULL, 'not_run', NULL);
INSERT INTO audit VALUES (8, 1798892567.2174997, 'ask', 'c39b6af17e', 's', 'crash', '{}', 'allowed', 'allow s:crash (--allow)', 'unknown', 0.00239138400002048);
INSERT INTO audit VALUES (9, 1798892569.911806, 'ask', '14681628a4', 's', 'add', '{"a":1,"b":2}', 'allowed', '--yes', 'ok', 0.006681688999833568);
INSERT INTO audit VALUES (10, 1798892571.2905939, 'ask', 'e1c9795ddc', 's', 'add', '{"a":3,"b":4}', 'allowed', '--yes', 'ok', 0.007137634000173421);
INSERT INTO audit VALUES (11, 1798892574.4159646, 'ask', '18b9b8bb3c', 's', 'big', '{"size":60}', 'allowed', '--yes', 'ok', 0.007753569000215066);
INSERT INTO audit VALUES (12, 1798892576.0596457, 'chat', 'fb02070b87', 's', 'add', '{"a":5,"b":6}', 'allowed', '--yes', 'ok', 0.008652344999973138);
INSERT INTO audit VALUES (13, 1798892576.073421, 'chat', 'fb02070b87', 's', 'slow_write', '{"seconds":60,"path":"invoice"}', 'allowed', '--yes', 'unknown', NULL);
INSERT INTO audit VALUES (14, 1798892577.2360876, 'call', NULL, 's', 'add', '{"a":1,"b":1}', 'allowed', 'the user''s own call', 'ok', 0.007126764000076946);

CREATE INDEX audit_by_conversation ON audit (conversation) WHERE conversation IS NOT NULL;

CREATE TABLE conversations (
        id TEXT PRIMARY KEY, command TEXT NOT NULL, folder TEXT NOT NULL, model TEXT NOT NULL,
        title TEXT NOT NULL, updated REAL NOT NULL
    );
INSERT INTO conversations VALUES ('0ee5bb0100', 'chat', '<FOLDER>', 'mock/m', 'What is in @dot.png <attachment name="dot.png"> (an image) </attachment>', 1798892565.5563774);
INSERT INTO conversations VALUES ('c39b6af17e', 'ask', '<FOLDER>', 'mock/m', 'Try every outcome', 1798892567.2227914);
INSERT INTO conversations VALUES ('1ae386563b', 'ask', '<FOLDER>', 'mock/m', 'Name a colour', 1798892568.6164563);
INSERT INTO conversations VALUES ('14681628a4', 'ask', '<FOLDER>', 'mock/m', 'Count the apples', 1798892569.9218059);
INSERT INTO conversations VALUES ('e1c9795ddc', 'ask', '<FOLDER>', 'sealed/m', 'Count the pears', 1798892571.3012354);
INSERT INTO conversations VALUES ('0cff81bb54', 'chat', '<FOLDER>', 'mock/m', 'Where should I travel?', 1798892572.9301581);
INSERT INTO conversations VALUES ('18b9b8bb3c', 'ask', '<FOLDER>', 'mock/m', 'Search the haystack', 1798892574.4297974);
INSERT INTO conversations VALUES ('fb02070b87', 'chat', '<FOLDER>', 'mock/m', 'Send the invoice', 1798892576.0732932);

CREATE INDEX conversations_by_time ON conversations (updated);

CREATE TABLE steps (
        id INTEGER PRIMARY KEY, conversation TEXT NOT NULL, position INTEGER NOT NULL, words TEXT, step BLOB NOT NULL,
        UNIQUE (conversation, position)
    );
INSERT INTO steps VALUES (1, '0ee5bb0100', 0, 'what is in @dot.png

<attachment name="dot.png">
(an image)
</attachment>', CAST('{"type":"user","text":"What is in @dot.png\n\n<attachment name=\"dot.png\">\n(an image)\n</attachment>","images":[{"mime_type":"image/png","data":"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="}]}' AS BLOB));
INSERT INTO steps VALUES (2, '0ee5bb0100', 1, 'a red dot.', CAST('{"type":"assistant","text":"A red dot.","source":"<SOURCE:chat>","usage":{"input_tokens":524,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (3, '0ee5bb0100', 2, 'write it down, s''il vous plaît', CAST('{"type":"user","text":"Write it down, s''il vous plaît"}' AS BLOB));
INSERT INTO steps VALUES (4, '0ee5bb0100', 3, '', CAST('{"type":"assistant","requests":[{"id":"call_2_0","name":"s__write","arguments":{"path":"note","content":"dot"}}],"source":"<SOURCE:chat>","usage":{"input_tokens":550,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (5, '0ee5bb0100', 4, NULL, CAST('{"type":"sending","request_id":"call_2_0","call":{"server":"s","tool":"write","arguments":{"path":"note","content":"dot"},"decision":"approved","outcome":"unknown","result":null,"error":null,"rule":null,"edited":false,"seconds":0.0}}' AS BLOB));
INSERT INTO steps VALUES (6, '0ee5bb0100', 5, NULL, CAST('{"type":"reply","request_id":"call_2_0","call":{"server":"s","tool":"write","arguments":{"path":"note","content":"dot"},"decision":"approved","outcome":"ok","result":{"content":[{"type":"text","text":"{\"path\": \"note\", \"content\": \"dot\"}"}],"isError":false},"error":null,"rule":null,"edited":false,"seconds":0.010355087000334606},"loaded":["s__write"]}' AS BLOB));
INSERT INTO steps VALUES (7, '0ee5bb0100', 6, 'noted in the log.', CAST('{"type":"assistant","text":"Noted in the log.","source":"<SOURCE:chat>","usage":{"input_tokens":617,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (8, '0ee5bb0100', 7, 'fetch the tides', CAST('{"type":"user","text":"Fetch the tides"}' AS BLOB));
INSERT INTO steps VALUES (9, '0ee5bb0100', 8, '', CAST('{"type":"assistant","requests":[{"id":"call_4_0","name":"s__give","arguments":{"result":{"content":[{"type":"resource","resource":{"uri":"log://tides","mimeType":"text/plain","blob":"SGlnaCB0aWRlIGF0IG5vb24uCg=="}}]}}}],"source":"<SOURCE:chat>","usage":{"input_tokens":641,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (10, '0ee5bb0100', 9, NULL, CAST('{"type":"sending","request_id":"call_4_0","call":{"server":"s","tool":"give","arguments":{"result":{"content":[{"type":"resource","resource":{"uri":"log://tides","mimeType":"text/plain","blob":"SGlnaCB0aWRlIGF0IG5vb24uCg=="}}]}},"decision":"approved","outcome":"unknown","result":null,"error":null,"rule":null,"edited":false,"seconds":0.0}}' AS BLOB));
INSERT INTO steps VALUES (11, '0ee5bb0100', 10, NULL, CAST('{"type":"reply","request_id":"call_4_0","call":{"server":"s","tool":"give","arguments":{"result":{"content":[{"type":"resource","resource":{"uri":"log://tides","mimeType":"text/plain","blob":"SGlnaCB0aWRlIGF0IG5vb24uCg=="}}]}},"decision":"approved","outcome":"ok","result":{"content":[{"type":"resource","resource":{"uri":"log://tides","mimeType":"text/plain","blob":"SGlnaCB0aWRlIGF0IG5vb24uCg=="}}],"isError":false},"error":null,"rule":null,"edited":false,"seconds":0.002551074000166409},"loaded":["s__give"]}' AS BLOB));
INSERT INTO steps VALUES (12, '0ee5bb0100', 11, 'here is the table.', CAST('{"type":"assistant","text":"Here is the table.","source":"<SOURCE:chat>","usage":{"input_tokens":733,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (13, 'c39b6af17e', 0, 'try every outcome', CAST('{"type":"user","text":"Try every outcome"}' AS BLOB));
INSERT INTO steps VALUES (14, 'c39b6af17e', 1, '', CAST('{"type":"assistant","requests":[{"id":"call_6_0","name":"s__add","arguments":{"a":20,"b":22}},{"id":"call_6_1","name":"s__fail","arguments":{}},{"id":"call_6_2","name":"s__echo","arguments":{"text":"forbidden"}},{"id":"call_6_3","name":"s__give","arguments":{"result":{"content":[{"type":"image","mimeType":"image/png","data":"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="}]}}}],"source":"<SOURCE:chat>","usage":{"input_tokens":461,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (15, 'c39b6af17e', 2, NULL, CAST('{"type":"sending","request_id":"call_6_0","call":{"server":"s","tool":"add","arguments":{"a":20,"b":22},"decision":"allowed","outcome":"unknown","result":null,"error":null,"rule":"allow s:add (--allow)","edited":false,"seconds":0.0}}' AS BLOB));
INSERT INTO steps VALUES (16, 'c39b6af17e', 3, NULL, CAST('{"type":"reply","request_id":"call_6_0","call":{"server":"s","tool":"add","arguments":{"a":20,"b":22},"decision":"allowed","outcome":"ok","result":{"content":[{"type":"text","text":"42"}],"isError":false},"error":null,"rule":"allow s:add (--allow)","edited":false,"seconds":0.006991899999775342},"loaded":["s__add"]}' AS BLOB));
INSERT INTO steps VALUES (17, 'c39b6af17e', 4, NULL, CAST('{"type":"sending","request_id":"call_6_1","call":{"server":"s","tool":"fail","arguments":{},"decision":"allowed","outcome":"unknown","result":null,"error":null,"rule":"allow s:fail (--allow)","edited":false,"seconds":0.0}}' AS BLOB));
INSERT INTO steps VALUES (18, 'c39b6af17e', 5, NULL, CAST('{"type":"reply","request_id":"call_6_1","call":{"server":"s","tool":"fail","arguments":{},"decision":"allowed","outcome":"error","result":{"content":[{"type":"text","text":"it broke [/var/log] \u001b[31m"}],"isError":true},"error":null,"rule":"allow s:fail (--allow)","edited":false,"seconds":0.0008218910002142366},"loaded":["s__fail"]}' AS BLOB));
INSERT INTO steps VALUES (19, 'c39b6af17e', 6, NULL, CAST('{"type":"reply","request_id":"call_6_2","call":{"server":"s","tool":"echo","arguments":{"text":"forbidden"},"decision":"denied","outcome":"not_run","result":null,"error":{"kind":"denied","message":"s:echo needs approval, and was denied: no terminal is asked from a pipe or a batch. To allow it, add --allow s:echo"},"rule":null,"edited":false,"seconds":0.0},"loaded":["s__echo"]}' AS BLOB));
INSERT INTO steps VALUES (20, 'c39b6af17e', 7, NULL, CAST('{"type":"sending","request_id":"call_6_3","call":{"server":"s","tool":"give","arguments":{"result":{"content":[{"type":"image","mimeType":"image/png","data":"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="}]}},"decision":"allowed","outcome":"unknown","result":null,"error":null,"rule":"allow s:give (--allow)","edited":false,"seconds":0.0}}' AS BLOB));
INSERT INTO steps VALUES (21, 'c39b6af17e', 8, NULL, CAST('{"type":"reply","request_id":"call_6_3","call":{"server":"s","tool":"give","arguments":{"result":{"content":[{"type":"image","mimeType":"image/png","data":"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="}]}},"decision":"allowed","outcome":"ok","result":{"content":[{"type":"image","data":"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==","mimeType":"image/png"}],"isError":false},"error":null,"rule":"allow s:give (--allow)","edited":false,"seconds":0.0007369220002146903},"loaded":["s__give"]}' AS BLOB));
INSERT INTO steps VALUES (22, 'c39b6af17e', 9, '', CAST('{"type":"assistant","requests":[{"id":"broken","name":"s__add","arguments":{},"malformed":"{\"a\": oops"}],"source":"<SOURCE:chat>","usage":{"input_tokens":0,"output_tokens":0}}' AS BLOB));
INSERT INTO steps VALUES (23, 'c39b6af17e', 10, NULL, CAST('{"type":"reply","request_id":"broken","call":{"server":"s","tool":"add","arguments":null,"decision":null,"outcome":"not_run","result":null,"error":{"kind":"usage","message":"Invalid arguments: not a JSON object: {\"a\": oops"},"rule":null,"edited":false,"seconds":0.0},"loaded":["s__add"]}' AS BLOB));
INSERT INTO steps VALUES (24, 'c39b6af17e', 11, '', CAST('{"type":"assistant","requests":[{"id":"call_8_0","name":"s__crash","arguments":{}}],"source":"<SOURCE:chat>","usage":{"input_tokens":848,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (25, 'c39b6af17e', 12, NULL, CAST('{"type":"sending","request_id":"call_8_0","call":{"server":"s","tool":"crash","arguments":{},"decision":"allowed","outcome":"unknown","result":null,"error":null,"rule":"allow s:crash (--allow)","edited":false,"seconds":0.0}}' AS BLOB));
INSERT INTO steps VALUES (26, 'c39b6af17e', 13, NULL, CAST('{"type":"reply","request_id":"call_8_0","call":{"server":"s","tool":"crash","arguments":{},"decision":"allowed","outcome":"unknown","result":null,"error":{"kind":"unknown","message":"Server ''s'' exited with status 7 before it answered. s:crash may or may not have run.\n  | last words"},"rule":"allow s:crash (--allow)","edited":false,"seconds":0.00239138400002048},"loaded":["s__crash"]}' AS BLOB));
INSERT INTO steps VALUES (27, 'c39b6af17e', 14, 'mixed fortunes.', CAST('{"type":"assistant","text":"Mixed fortunes.","source":"<SOURCE:chat>","usage":{"input_tokens":939,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (28, '1ae386563b', 0, 'name a colour', CAST('{"type":"user","text":"Name a colour"}' AS BLOB));
INSERT INTO steps VALUES (29, '1ae386563b', 1, 'teal, i think.', CAST('{"type":"assistant","text":"Teal, I think.","source":"<SOURCE:chat>","usage":{"input_tokens":490,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (30, '1ae386563b', 2, 'that does not meet the schema: it is not json: invalid character (byte 0). answer again, with the json alone.', CAST('{"type":"user","text":"That does not meet the schema: it is not JSON: invalid character (byte 0). Answer again, with the JSON alone.","repair":true}' AS BLOB));
INSERT INTO steps VALUES (31, '1ae386563b', 3, '{"colour": "teal"}', CAST('{"type":"assistant","text":"{\"colour\": \"teal\"}","source":"<SOURCE:chat>","usage":{"input_tokens":536,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (32, '14681628a4', 0, 'count the apples', CAST('{"type":"user","text":"Count the apples"}' AS BLOB));
INSERT INTO steps VALUES (33, '14681628a4', 1, '', CAST('{"type":"assistant","requests":[{"id":"signed","name":"s__add","arguments":{"a":1,"b":2},"extras":{"extra_content":{"google":{"thought_signature":"sealed-signature"}}}}],"source":"<SOURCE:chat>","extras":{"reasoning_content":"Small sums first.","reasoning_details":[{"type":"reasoning.encrypted","data":"sealed-details"}]},"usage":{"input_tokens":0,"output_tokens":0}}' AS BLOB));
INSERT INTO steps VALUES (34, '14681628a4', 2, NULL, CAST('{"type":"sending","request_id":"signed","call":{"server":"s","tool":"add","arguments":{"a":1,"b":2},"decision":"allowed","outcome":"unknown","result":null,"error":null,"rule":"--yes","edited":false,"seconds":0.0}}' AS BLOB));
INSERT INTO steps VALUES (35, '14681628a4', 3, NULL, CAST('{"type":"reply","request_id":"signed","call":{"server":"s","tool":"add","arguments":{"a":1,"b":2},"decision":"allowed","outcome":"ok","result":{"content":[{"type":"text","text":"3"}],"isError":false},"error":null,"rule":"--yes","edited":false,"seconds":0.006681688999833568},"loaded":["s__add"]}' AS BLOB));
INSERT INTO steps VALUES (36, '14681628a4', 4, 'three apples.', CAST('{"type":"assistant","text":"Three apples.","source":"<SOURCE:chat>","usage":{"input_tokens":557,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (37, 'e1c9795ddc', 0, 'count the pears', CAST('{"type":"user","text":"Count the pears"}' AS BLOB));
INSERT INTO steps VALUES (38, 'e1c9795ddc', 1, '', CAST('{"type":"assistant","requests":[{"id":"call_14_0","name":"s__add","arguments":{"a":3,"b":4}}],"source":"<SOURCE:responses>","extras":{"items":[{"type":"reasoning","id":"rs_14","summary":[],"encrypted_content":"sealed14"}]},"usage":{"input_tokens":11,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (39, 'e1c9795ddc', 2, NULL, CAST('{"type":"sending","request_id":"call_14_0","call":{"server":"s","tool":"add","arguments":{"a":3,"b":4},"decision":"allowed","outcome":"unknown","result":null,"error":null,"rule":"--yes","edited":false,"seconds":0.0}}' AS BLOB));
INSERT INTO steps VALUES (40, 'e1c9795ddc', 3, NULL, CAST('{"type":"reply","request_id":"call_14_0","call":{"server":"s","tool":"add","arguments":{"a":3,"b":4},"decision":"allowed","outcome":"ok","result":{"content":[{"type":"text","text":"7"}],"isError":false},"error":null,"rule":"--yes","edited":false,"seconds":0.007137634000173421},"loaded":["s__add"]}' AS BLOB));
INSERT INTO steps VALUES (41, 'e1c9795ddc', 4, 'seven pears.', CAST('{"type":"assistant","text":"Seven pears.","source":"<SOURCE:responses>","extras":{"items":[{"type":"reasoning","id":"rs_15","summary":[],"encrypted_content":"sealed15"},{"type":"message","role":"assistant","content":"Seven pears.","phase":"final_answer"}]},"usage":{"input_tokens":11,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (42, '0cff81bb54', 0, 'where should i travel?', CAST('{"type":"user","text":"Where should I travel?"}' AS BLOB));
INSERT INTO steps VALUES (43, '0cff81bb54', 1, 'lisbon, in may.', CAST('{"type":"assistant","text":"Lisbon, in May.","source":"<SOURCE:chat>","usage":{"input_tokens":463,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (44, '0cff81bb54', 2, NULL, CAST('{"type":"compacted","summary":"The user plans a trip to Portugal.","start":2,"cleared":2}' AS BLOB));
INSERT INTO steps VALUES (45, '0cff81bb54', 3, 'how do i get around?', CAST('{"type":"user","text":"How do I get around?"}' AS BLOB));
INSERT INTO steps VALUES (46, '0cff81bb54', 4, 'take the tram.', CAST('{"type":"assistant","text":"Take the tram.","source":"<SOURCE:chat>","usage":{"input_tokens":503,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (47, '18b9b8bb3c', 0, 'search the haystack', CAST('{"type":"user","text":"Search the haystack"}' AS BLOB));
INSERT INTO steps VALUES (48, '18b9b8bb3c', 1, '', CAST('{"type":"assistant","requests":[{"id":"call_19_0","name":"find_tools","arguments":{"names":["s:big"]}}],"source":"<SOURCE:chat>","usage":{"input_tokens":218,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (49, '18b9b8bb3c', 2, NULL, CAST('{"type":"reply","request_id":"call_19_0","text":"Loaded s__big: The big tool.","loaded":["s__big"]}' AS BLOB));
INSERT INTO steps VALUES (50, '18b9b8bb3c', 3, '', CAST('{"type":"assistant","requests":[{"id":"call_20_0","name":"s__big","arguments":{"size":60}}],"source":"<SOURCE:chat>","usage":{"input_tokens":320,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (51, '18b9b8bb3c', 4, NULL, CAST('{"type":"sending","request_id":"call_20_0","call":{"server":"s","tool":"big","arguments":{"size":60},"decision":"allowed","outcome":"unknown","result":null,"error":null,"rule":"--yes","edited":false,"seconds":0.0}}' AS BLOB));
INSERT INTO steps VALUES (52, '18b9b8bb3c', 5, NULL, CAST('{"type":"reply","request_id":"call_20_0","call":{"server":"s","tool":"big","arguments":{"size":60},"decision":"allowed","outcome":"ok","result":{"content":[{"type":"text","text":"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxNEEDLE=7391yyyyyyyyyyyyyyyyyyyyyyyyyyyyyy"}],"isError":false},"error":null,"rule":"--yes","edited":false,"seconds":0.007753569000215066},"loaded":["s__big"]}' AS BLOB));
INSERT INTO steps VALUES (53, '18b9b8bb3c', 6, '', CAST('{"type":"assistant","requests":[{"id":"call_21_0","name":"read_result","arguments":{"id":5,"search":"needle"}}],"source":"<SOURCE:chat>","usage":{"input_tokens":388,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (54, '18b9b8bb3c', 7, NULL, CAST('{"type":"reply","request_id":"call_21_0","text":"[offset 30] xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxNEEDLE=7391yyyyyyyyyyyyyyyyyyyyyyyyyyyyyy\n"}' AS BLOB));
INSERT INTO steps VALUES (55, '18b9b8bb3c', 8, 'the needle is 7391.', CAST('{"type":"assistant","text":"The needle is 7391.","source":"<SOURCE:chat>","usage":{"input_tokens":466,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (56, 'fb02070b87', 0, 'send the invoice', CAST('{"type":"user","text":"Send the invoice"}' AS BLOB));
INSERT INTO steps VALUES (57, 'fb02070b87', 1, '', CAST('{"type":"assistant","requests":[{"id":"call_23_0","name":"s__add","arguments":{"a":5,"b":6}}],"source":"<SOURCE:chat>","usage":{"input_tokens":461,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (58, 'fb02070b87', 2, NULL, CAST('{"type":"sending","request_id":"call_23_0","call":{"server":"s","tool":"add","arguments":{"a":5,"b":6},"decision":"allowed","outcome":"unknown","result":null,"error":null,"rule":"--yes","edited":false,"seconds":0.0}}' AS BLOB));
INSERT INTO steps VALUES (59, 'fb02070b87', 3, NULL, CAST('{"type":"reply","request_id":"call_23_0","call":{"server":"s","tool":"add","arguments":{"a":5,"b":6},"decision":"allowed","outcome":"ok","result":{"content":[{"type":"text","text":"11"}],"isError":false},"error":null,"rule":"--yes","edited":false,"seconds":0.008652344999973138},"loaded":["s__add"]}' AS BLOB));
INSERT INTO steps VALUES (60, 'fb02070b87', 4, '', CAST('{"type":"assistant","requests":[{"id":"call_24_0","name":"s__slow_write","arguments":{"seconds":60,"path":"invoice"}},{"id":"call_24_1","name":"s__write","arguments":{"path":"receipt"}}],"source":"<SOURCE:chat>","usage":{"input_tokens":513,"output_tokens":5}}' AS BLOB));
INSERT INTO steps VALUES (61, 'fb02070b87', 5, NULL, CAST('{"type":"sending","request_id":"call_24_0","call":{"server":"s","tool":"slow_write","arguments":{"seconds":60,"path":"invoice"},"decision":"allowed","outcome":"unknown","result":null,"error":null,"rule":"--yes","edited":false,"seconds":0.0}}' AS BLOB));

CREATE TABLE inputs (id INTEGER PRIMARY KEY, conversation TEXT NOT NULL, text TEXT NOT NULL);
INSERT INTO inputs VALUES (1, '0ee5bb0100', 'What is in @dot.png');
INSERT INTO inputs VALUES (2, '0ee5bb0100', 'Write it down, s''il vous plaît');
INSERT INTO inputs VALUES (3, '0ee5bb0100', 'Fetch the tides');
INSERT INTO inputs VALUES (4, '0ee5bb0100', '/last');
INSERT INTO inputs VALUES (5, '0cff81bb54', 'Where should I travel?');
INSERT INTO inputs VALUES (6, '0cff81bb54', '/compact');
INSERT INTO inputs VALUES (7, '0cff81bb54', 'How do I get around?');
INSERT INTO inputs VALUES (8, 'fb02070b87', 'Send the invoice');

CREATE TABLE grants (
        server TEXT NOT NULL, tool TEXT NOT NULL, launch TEXT NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (server, tool, launch)
    );
INSERT INTO grants VALUES ('s', 'write', '7b5505c8b93668d497a43bb4f7968bb25ff1dc6a3c1645ec55e41e208d4beeea', '{"server":"s","tool":"write","launch":"7b5505c8b93668d497a43bb4f7968bb25ff1dc6a3c1645ec55e41e208d4beeea","parts":{"command":"c08ed48d5e20f47daf99fa13d477f03502137f79ee547cd7ea546196028c4585","args":"7c93e1f9b90a9abea80106d654430997712ba549acbfa6698af15c30c364560f","cwd":"4e9d9cfeee2f3b230972d2231c9e2909bc672175ae49cd82285c0efb67e328b0","pass_env":"ec585f5b16de79860ae23977caffdcc9f8160b12af455c1b2854f0697c5522ed","url":"01f72f3f70338e34a76c99f1b207405165ccbdfb489dacd408d8e5cd7aa50ea4"},"shown":"released-stub","definition":{"name":"write","description":"The write tool.\nMore about it.","inputSchema":{"type":"object","properties":{"path":{},"content":{"type":"string"}},"required":[]},"annotations":{"destructiveHint":true}},"time":1798892565.4618673}');

CREATE TABLE memory (kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, key));
INSERT INTO memory VALUES ('trust', '<FOLDER>/mcphost.toml', 'aa8a9c8a2e981b72263de85e8bcf0b441aef4379f18b013ca204b48870c7f5e2');
INSERT INTO memory VALUES ('model', '', 'mock/m');
INSERT INTO memory VALUES ('tools', 's', '["add","echo","write","slow_write","give","big","fail","crash"]');
INSERT INTO memory VALUES ('era', '7b5505c8b93668d497a43bb4f7968bb25ff1dc6a3c1645ec55e41e208d4beeea', 'legacy');

COMMIT;
