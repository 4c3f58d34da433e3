PRAGMA application_id = 1230192966;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE local_files (  -- spares hashing a file that has not changed
    path     BLOB PRIMARY KEY,
    stamp    TEXT NOT NULL,
    checksum TEXT NOT NULL
);
CREATE TABLE results (
    checksum     TEXT NOT NULL,
    file_name    TEXT NOT NULL,    -- part of the key, because a wheel's name holds its claim
    name         TEXT NOT NULL,
    version      TEXT NOT NULL,
    platform     TEXT NOT NULL,
    analyser     TEXT NOT NULL,    -- a result of another version of the analysis is made anew
    is_final     INTEGER NOT NULL, -- 0: the next survey tries again
    level        INTEGER,
    requires     TEXT NOT NULL DEFAULT '', -- this and the next three: features, with spaces between
    dispatched   TEXT NOT NULL DEFAULT '',
    claim        TEXT NOT NULL DEFAULT '', -- the file's own, whatever an index says
    beyond_claim TEXT NOT NULL DEFAULT '',
    claim_source TEXT NOT NULL DEFAULT 'default',
    unanalysed   TEXT,             -- a JSON array of sentences
    error        TEXT,
    remedy       TEXT,
    audit        TEXT,             -- JSON: one of the artifacts of `isaforge audit --json`
    PRIMARY KEY (checksum, file_name)
);
INSERT INTO "results" VALUES('abababababababababababababababababababababababababababababababab','demo-1.0-py3-none-linux_x86_64.whl','demo','1.0','linux_x86_64','frozen',1,2,'sse4_1 popcnt','','','sse4_1 popcnt','default',NULL,NULL,NULL,'{"record_version":1,"path":"https://example.org/demo-1.0-py3-none-linux_x86_64.whl","kind":"wheel","name":"demo","version":"1.0","build":null,"environment":null,"level":2,"requires":["sse4_1","popcnt"],"dispatched":[],"claim":{"level":1,"features":[],"source":"default"},"beyond_claim":["sse4_1","popcnt"],"bundle":[],"files":4,"gaps":[],"binaries":[{"path":"lib/libdemo.so","level":2,"format":"ELF","architecture":"x86_64","requires":["sse4_1","popcnt"],"dispatched":[],"evidence":[{"feature":"sse4_1","certainty":"certain","reason":"it runs while loading, before any CPU check","file":"lib/libdemo.so","function":"work","address":4737,"instruction":"pmulld xmm0, [rdx]","call_path":["start","work"]},{"feature":"popcnt","certainty":"certain","reason":"it runs while loading, before any CPU check","file":"lib/libdemo.so","function":"work","address":5058,"instruction":"popcnt rax, rax","call_path":["start","work"]}],"cuda":null,"optional":false,"unanalysed":[],"linkage":{"role":"library","soname":null,"needed":[],"checks_cpu":false},"accepted":[],"code_digest":"1e7fecd8c3d258fb1503acde72c566b5c41edd8bbe6cb9046cb8da55fd15f3ce"}]}');
COMMIT;
