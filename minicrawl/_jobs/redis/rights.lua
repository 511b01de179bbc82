-- The commands that a crawl's scripts call, each with harmless arguments to follow a key.
local COMMANDS = {
  {'DEL'}, {'APPEND', ''}, {'EXISTS'}, {'GET'}, {'PEXPIRE', 1}, {'SET', ''}, {'STRLEN'},
  {'HDEL', ''}, {'HGET', ''}, {'HGETALL'}, {'HINCRBY', '', 0}, {'HLEN'}, {'HMGET', ''},
  {'HSET', '', ''}, {'HSETNX', '', ''}, {'RPUSH', ''},
  {'SADD', ''}, {'SCARD'}, {'SISMEMBER', ''}, {'SMEMBERS'}, {'SREM', ''},
  {'ZADD', 0, ''}, {'ZPOPMIN'}, {'ZRANGE', 0, 0}, {'ZRANGEBYSCORE', 0, 0}, {'ZREM', ''},
  {'ZSCORE', ''},
}

-- Rights that are withdrawn in mid-crawl must not cut a step in half. Redis 6 cannot be asked.
local function check_rights()
  local key = prefix .. 'probe'
  for _, words in ipairs(redis.acl_check_cmd and COMMANDS or {}) do
    if not redis.acl_check_cmd(words[1], key, unpack(words, 2)) then
      error('NOPERM the user may not run ' .. words[1])
    end
  end
end
