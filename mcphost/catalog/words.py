"""Text to the terms that tool search compares."""

import re
import sqlite3
from collections.abc import Iterable
from contextlib import closing

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Japanese, Chinese and Korean
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\W_{_UNSPACED}]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_FILLER = re.compile("an?|and|any|are|as|at|be|by|for|from|i|in|into|is|it|me|my|of|on|or|that|the|this|to|with")

# A query says these of any tool. Descriptions seldom do, so they would pass for rare and telling words.
ABOUT_ANY_TOOL = "tool platform service server system operation capability function utility mcp use can need specific"

# Words that stand for one another when people describe tools. Chinese is the commonest language after English.
RELATED = """
create add new make generate insert 创建 生成 添加
get fetch retrieve read show view 获取 读取
search find query lookup 搜索 查询 查找
write save store export 保存 写入 导出
delete remove erase 删除
update edit modify change 更新 修改 编辑
list enumerate 列表
run execute 运行 执行
move rename 移动
copy duplicate clone 复制
convert transform 转换
calculate compute math 计算
download 下载
translate 翻译
recommend suggest 推荐
web url webpage website internet 网页
browser chrome playwright puppeteer selenium 浏览
folder directory 目录
file 文件
shell terminal command bash 命令
database sql 数据
repository repo git 仓库
issue ticket bug
email mail 邮件
message chat 消息
calendar schedule meeting 日程
time date clock 时间 日期
image picture photo 图片 图像
chart graph plot diagram 图表
audio sound music 音频 音乐
video movie film 视频 电影
presentation slide powerpoint ppt pptx
spreadsheet excel xlsx 表格
document docx 文档
paper article 论文 文章
news headline 新闻 资讯
trend popular hot 热门 热搜 趋势
rank top leaderboard 排行 榜单
weather forecast 天气
map location place 地图 位置
price cost quote 价格
stock ticker 股票
product shop 产品 商品 购物
recipe cook dish 菜谱 菜品
game 游戏
"""


def words(text: str) -> list[str]:
    """Identifiers fall into their words. Scripts that have no spaces fall into overlapping pairs."""
    found: list[str] = []
    for word in _WORD.findall(_HUMP.sub(" ", text).lower()):
        if "\u3040" <= word[0] <= "\ud7af":
            found += [word[at : at + 2] for at in range(max(len(word) - 1, 1))]
        elif not _FILLER.fullmatch(word):
            found.append(word)
    return found


def stems(vocabulary: Iterable[str]) -> dict[str, str]:
    """Each word's stem, from the Porter stemmer that SQLite has."""
    known = list(set(vocabulary))
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE words USING fts5(word, tokenize = porter)")
        db.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance)")
        db.executemany("INSERT INTO words VALUES (?)", ((word,) for word in known))
        stemmed = {known[row - 1]: stem for stem, row in db.execute("SELECT term, doc FROM stems")}
    return {word: word for word in known} | stemmed | {"news": "news"}  # Porter takes it for the plural of "new"
